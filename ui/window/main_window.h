#pragma once

#include <QMainWindow>

#include "ui/bridge/document.h"
#include "ui/bridge/job_runner.h"
#include "ui/bridge/opening.h"
#include "ui/bridge/settings.h"
#include "ui/export/export_request.h"

class QComboBox;
class QStackedWidget;

namespace lens::ui {

class ExportBar;
class ExportDialog;
class ExportQueue;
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
    SaveAddress requestOfDocument() const {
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

    void load(const std::function<Opening(Job&)>& opening);
    void showOpening(Opening opening);
    void askForComparison();
    void showDocument(DocumentPtr document);
    void showOpenFault(const Finding& fault);
    void showOpenStep();
    void warnIfOpen(const fs::path& vanished);
    void showRecent();
    void updateActions();
    void saveSettings();

    void connectExports();
    bool isExporting() const;
    /// With no selection, for every tensor.
    void exportDocument(const std::vector<const TensorInfo*>& selection);
    void exportSteps(const TickedSteps& ticked);
    ExportDialog* showExportDialog(ExportRequest request);
    /// Anywhere but in the sample's folder, which may be the system's.
    fs::path suggestedDestination(const fs::path& usual) const;
    void lookForExportsIn(const fs::path& folder);

    /// These ask with a dialog, and call `use` unless it is cancelled.
    void askForFolder(const QString& title, const std::function<void(const fs::path&)>& use);
    void askForFile(const QString& title, const std::function<void(const fs::path&)>& use);
    /// These open the same path again, with one more option.
    void askForNodeFolder(const SaveAddress& request);
    void askForRules(const SaveAddress& request);

    ServicePtr service_;
    Settings settings_;
    fs::path sample_;
    std::string program_;
    DocumentPtr document_;
    SaveAddress latestRequest_;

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
    ExportQueue* exportQueue_;
    QMenu* recentMenu_ = nullptr;
    QAction* openAction_ = nullptr;
    QAction* exportAction_ = nullptr;
    QAction* exportSelectionAction_ = nullptr;
    QAction* compareBeforeAction_ = nullptr;
    QAction* compareSelectedAction_ = nullptr;
    QList<QAction*> checkpointActions_;
};

}  // namespace lens::ui
