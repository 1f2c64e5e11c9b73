#pragma once

#include <QMainWindow>

#include "core/layouts/open.h"
#include "ui/bridge/job_runner.h"
#include "ui/bridge/settings.h"

class QComboBox;
class QStackedWidget;

namespace lens::ui {

class ExportBar;
class Notice;
class ProgressStrip;
class WelcomePage;
class Workspace;

class MainWindow : public QMainWindow {
public:
    MainWindow(Settings settings, fs::path sample);

    void open(const fs::path& path, const OpenOptions& options = {});
    void compareWith(const fs::path& other);
    /// Reopens with another node's ranks.
    void addFolder(const fs::path& folder);

    const CheckpointPtr& checkpoint() const { return checkpoint_; }
    /// With the current layout.
    Settings settings() const;

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    void buildMenus();
    void buildFileMenu();
    void buildViewMenu();
    QLayout* buildHeader();
    QAction* addCheckpointAction(QMenu& menu, const QString& text, const QKeySequence& shortcut,
                                 const std::function<void()>& run);

    void showCheckpoint(CheckpointPtr checkpoint, OpenOptions options);
    void showRecent();
    void updateActions();
    void showExportDialog(bool onlySelection);
    QString suggestedDestination() const;

    /// These ask with a dialog, and call `use` unless it is cancelled.
    void askForFolder(const QString& title, const std::function<void(const fs::path&)>& use);
    void askForFile(const QString& title, const std::function<void(const fs::path&)>& use);
    void askForNodeFolder();
    void askForRules();

    Settings settings_;
    fs::path sample_;
    CheckpointPtr checkpoint_;
    OpenOptions openOptions_;

    bool closesAfterExport_ = false;

    JobRunner opener_;
    JobRunner settingsSaver_;
    QComboBox* steps_;
    Notice* fault_;
    ProgressStrip* opening_;
    QStackedWidget* stack_;
    WelcomePage* welcome_;
    Workspace* workspace_;
    ExportBar* exportBar_;
    QMenu* recentMenu_ = nullptr;
    QAction* openAction_ = nullptr;
    QAction* exportAction_ = nullptr;
    QAction* exportSelectionAction_ = nullptr;
    QAction* compareSelectedAction_ = nullptr;
    QList<QAction*> checkpointActions_;
};

}  // namespace lens::ui
