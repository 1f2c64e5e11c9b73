#pragma once

#include <QMainWindow>

#include "ui/bridge/document.h"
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
    /// `program` is how a shell reaches the command line.
    MainWindow(ServicePtr service, Settings settings, fs::path sample, std::string program = "shardlens-cli");

    void open(const fs::path& path, const OpenOptions& options = {});
    void compareWith(const fs::path& other);
    /// Null while nothing is open.
    const DocumentPtr& document() const { return document_; }
    /// With the current layout.
    Settings settings() const;

protected:
    void closeEvent(QCloseEvent* event) override;
    void dragEnterEvent(QDragEnterEvent* event) override;
    void dropEvent(QDropEvent* event) override;

private:
    struct OpenRequest {
        fs::path path;
        OpenOptions options;
    };

    OpenRequest requestOfDocument() const {
        return {document_->info().location.path, document_->info().openedWith};
    }

    void buildMenus();
    void buildFileMenu();
    void buildTensorMenu();
    void buildViewMenu();
    void buildHelpMenu();
    QLayout* buildHeader();
    QAction* addCheckpointAction(QMenu& menu, const QString& text, const QKeySequence& shortcut,
                                 const std::function<void()>& run);

    void load(const std::function<OpenCheckpointPtr(Job&)>& opening);
    void askForComparison();
    void showDocument(DocumentPtr document);
    void showOpenFault(const Finding& fault);
    void showOpenStep();
    void showRecent();
    void updateActions();
    /// With no selection, for every tensor.
    void showExportDialog(const std::vector<const TensorInfo*>& selection);
    fs::path suggestedDestination() const;

    /// These ask with a dialog, and call `use` unless it is cancelled.
    void askForFolder(const QString& title, const std::function<void(const fs::path&)>& use);
    void askForFile(const QString& title, const std::function<void(const fs::path&)>& use);
    /// These open the same path again, with one more option.
    void askForNodeFolder(const OpenRequest& request);
    void askForRules(const OpenRequest& request);

    ServicePtr service_;
    Settings settings_;
    fs::path sample_;
    std::string program_;
    DocumentPtr document_;
    OpenRequest latestRequest_;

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
    QAction* compareBeforeAction_ = nullptr;
    QAction* compareSelectedAction_ = nullptr;
    QList<QAction*> checkpointActions_;
};

}  // namespace lens::ui
