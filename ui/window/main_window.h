#pragma once

#include <QMainWindow>

#include "ui/bridge/document.h"
#include "ui/bridge/job_runner.h"
#include "ui/bridge/opening.h"
#include "ui/bridge/settings.h"
#include "ui/export/export_request.h"
#include "ui/remote/remote_desk.h"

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
    MainWindow(Host host, RemoteAccess access, Settings settings, fs::path sample,
               std::string program = "shardlens-cli");
    /// An export on a host goes on.
    ~MainWindow() override { service_->disconnect(); }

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
    void copyAsPython(const std::vector<std::string>& names, State state);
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
    void exportUniversal();
    void showExportOfDocument(ExportRequest request);
    void exportSteps(const TickedSteps& ticked);
    ExportDialog* showExportDialog(ExportRequest request);
    /// Anywhere but in the sample's folder, which may be the system's.
    fs::path suggestedDestination(const fs::path& usual) const;
    void lookForExportsIn(const fs::path& folder);

    void connectHosts();
    void askForRemote();
    void askToCopy(const CopyOffer& offer, const RemoteDesk::Consent& consent);
    void showLoss(const QString& machine, const QString& message);
    void lookForUnseenExport();

    enum class PathKind { Folder, File };
    /// Asks with a dialog for the machine of `start`, and calls `use` unless it is cancelled.
    void askForPath(PathKind kind, const QString& title, const fs::path& start,
                    const std::function<void(const fs::path&)>& use);
    /// Empty while nothing is open.
    fs::path folderOfDocument() const { return document_ ? document_->info().location.folder : fs::path(); }
    /// These open the same path again, with one more option.
    void askForNodeFolder(const SaveAddress& request);
    void askForRules(const SaveAddress& request);

    std::shared_ptr<RemoteDesk> desk_;
    RouterPtr service_;
    Settings settings_;
    fs::path sample_;
    std::string program_;
    DocumentPtr document_;
    SaveAddress latestRequest_;

    /// When the export ends.
    enum class Quitting { No, OnceStopped, Anyway };
    Quitting quitting_ = Quitting::No;

    JobRunner opener_;
    JobRunner settingsSaver_;
    JobRunner exportFinder_;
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
    QAction* openRemoteAction_ = nullptr;
    QAction* exportAction_ = nullptr;
    QAction* exportSelectionAction_ = nullptr;
    QAction* universalAction_ = nullptr;
    QAction* compareBeforeAction_ = nullptr;
    QAction* compareSelectedAction_ = nullptr;
    QList<QAction*> checkpointActions_;
};

}  // namespace lens::ui
