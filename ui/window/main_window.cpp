#include "ui/window/main_window.h"

#include <QComboBox>
#include <QDropEvent>
#include <QFileDialog>
#include <QMenu>
#include <QMimeData>
#include <QScreen>
#include <QStackedWidget>

#include "core/base/paths.h"
#include "core/values/address.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/steps.h"
#include "ui/bridge/strings.h"
#include "ui/export/export_bar.h"
#include "ui/export/export_queue.h"
#include "ui/pages/findings_page.h"
#include "ui/pages/tree_panel.h"
#include "ui/pages/welcome_page.h"
#include "ui/remote/browse_dialog.h"
#include "ui/run/run_chooser.h"
#include "ui/run/steps_page.h"
#include "ui/widgets/identity.h"
#include "ui/window/workspace.h"

namespace lens::ui {

MainWindow::MainWindow(Host host, RemoteAccess access, Settings settings, fs::path sample,
                       std::string program)
    : desk_(std::make_shared<RemoteDesk>(settings.remotePrefixes)),
      service_(makeRouter(std::move(host), desk_->attend(std::move(access)))),
      settings_(std::move(settings)),
      sample_(std::move(sample)),
      program_(std::move(program)),
      steps_(new QComboBox),
      fault_(new Notice),
      opening_(new ProgressStrip(opener_)),
      stack_(new QStackedWidget),
      welcome_(new WelcomePage),
      workspace_(new Workspace),
      exportBar_(new ExportBar),
      exportQueue_(new ExportQueue(service_)) {
    setWindowTitle("Shardlens");
    setWindowIcon(QIcon(":/icons/shardlens.png"));
    setAcceptDrops(true);
    fault_->setObjectName("openFault");
    fault_->limitToLines(4);
    buildMenus();

    stack_->addWidget(welcome_);
    stack_->addWidget(workspace_);
    setCentralWidget(new QWidget);
    auto* layout = new QVBoxLayout(centralWidget());
    layout->addLayout(buildHeader());
    layout->addWidget(opening_);
    layout->addWidget(fault_);
    layout->addWidget(stack_, 1);
    layout->addWidget(exportBar_);
    layout->addWidget(exportQueue_);

    connect(&opener_, &JobRunner::failed, this, &MainWindow::showOpenFault);
    connect(&opener_, &JobRunner::cancelled, this, &MainWindow::showOpenStep);
    connect(welcome_, &WelcomePage::folderWanted, openAction_, &QAction::trigger);
    connect(welcome_, &WelcomePage::remoteWanted, openRemoteAction_, &QAction::trigger);
    connect(welcome_, &WelcomePage::sampleWanted, this, [this] { open(sample_); });
    connect(welcome_, &WelcomePage::pathChosen, this, [this](const QString& path) { open(toPath(path)); });
    connect(&workspace_->tree(), &TreePanel::selectionChanged, this, &MainWindow::updateActions);
    connect(&workspace_->findingsPage(), &FindingsPage::folderWanted, this,
            [this] { askForNodeFolder(requestOfDocument()); });
    connect(&workspace_->findingsPage(), &FindingsPage::rulesWanted, this,
            [this] { askForRules(requestOfDocument()); });
    connect(workspace_, &Workspace::comparisonWanted, this, &MainWindow::askForComparison);
    connect(workspace_, &Workspace::intactStepWanted, this, [this] {
        load([damaged = document_->checkpoint()](Job& job) {
            return Opening{Document::load(openNearestIntactStep(*damaged, job), job)};
        });
    });
    connect(&workspace_->stepsPage(), &StepsPage::stepWanted, this,
            [this](const SaveAddress& save) { open(save.path, save.options); });
    connect(&workspace_->runWatch(), &RunWatch::stepVanished, this, &MainWindow::warnIfOpen);
    connectExports();
    connectHosts();

    constexpr QSize kRoomForTheFrame(6, 40);
    const QSize wanted = restoreGeometry(settings_.geometry) ? size() : QSize(1500, 900);
    resize(wanted.boundedTo(screen()->availableSize() - kRoomForTheFrame));
    workspace_->splitter().restoreState(settings_.splitter);
    workspace_->tree().setGrouping(settings_.grouping);
    showRecent();
    updateActions();
}

QLayout* MainWindow::buildHeader() {
    const auto buttonFor = [](QAction* action, const QString& text) {
        auto* button = new QPushButton(text);
        connect(button, &QPushButton::clicked, action, &QAction::trigger);
        connect(action, &QAction::enabledChanged, button, &QWidget::setEnabled);
        return button;
    };
    QPushButton* exportButton = buttonFor(exportAction_, tr("Export…"));
    exportButton->setObjectName("export");
    exportButton->setDefault(true);
    exportButton->setMinimumWidth(120);

    identify(steps_, "steps", tr("Step"));
    steps_->setToolTip(tr("The steps of this run"));
    steps_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    steps_->setMaximumWidth(600);
    connect(steps_, &QComboBox::activated, this, [this] {
        open(toPath(steps_->currentData().toString()), document_->info().openedWith.forAnotherStep());
    });

    auto* header = new QHBoxLayout;
    header->addWidget(buttonFor(openAction_, tr("Open…")));
    header->addWidget(buttonFor(openRemoteAction_, tr("Remote…")));
    header->addWidget(steps_);
    header->addStretch();
    header->addWidget(exportButton);
    steps_->hide();
    return header;
}

void MainWindow::open(const fs::path& path, const OpenOptions& options) {
    latestRequest_ = {path, options};
    load([service = service_, address = latestRequest_](Job& job) {
        return Opening::of(service, address, job);
    });
}

void MainWindow::load(const std::function<Opening(Job&)>& opening) {
    fault_->hide();
    opening_->begin(tr("Opening"));
    opener_.run(opening, [this](Opening opened) { showOpening(std::move(opened)); });
    updateActions();
}

void MainWindow::showOpening(Opening opening) {
    opening_->hide();
    if (opener_.wasAskedToStop()) return showOpenStep();  // the click came after the worker's last look
    if (!opening.document) {
        auto* chooser = new RunChooser(latestRequest_.path, std::move(opening.runs), this);
        connect(chooser, &RunChooser::runChosen, this, [this](const fs::path& run) { open(run); });
        chooser->open();
        return showOpenStep();
    }
    showDocument(std::move(opening.document));
    if (!opening.passedOver) return;
    fault_->present(
        opening.passedOver->code == Code::InProgress ? Notice::Tone::Note : Notice::Tone::Warning,
        tr("This is %1, and not the run's last step").arg(toQt(document_->info().location.stepName())),
        messageWithControls(*opening.passedOver));
    fault_->addDismissButton();
}

void MainWindow::showOpenFault(const Finding& fault) {
    fault_->present(Notice::Tone::Error, tr("Cannot open it"),
                    messageWithControls(fault, {Remedy::AddFolder, Remedy::ChooseRules, Remedy::Reconnect}));
    if (isOfConnection(fault.code))
        fault_->addButton(tr("Try again"),
                          [this, again = latestRequest_] { open(again.path, again.options); });
    if (fault.offers(Remedy::AddFolder))
        fault_->addButton(tr("Add folder…"), [this] { askForNodeFolder(latestRequest_); });
    if (fault.offers(Remedy::ChooseRules))
        fault_->addButton(tr("Choose rules…"), [this] { askForRules(latestRequest_); });
    fault_->addDismissButton();
    showOpenStep();
}

void MainWindow::warnIfOpen(const fs::path& vanished) {
    const fs::path& shown = document_->info().location.path;
    if (shown != vanished && !liesBelow(shown, vanished)) return;
    fault_->present(Notice::Tone::Warning,
                    tr("%1, which is open here, is no longer on disk").arg(fromPath(vanished.filename())));
    fault_->addButton(tr("Open the newest step"), [this, run = vanished.parent_path()] {
        open(run, document_->info().openedWith.forAnotherStep());
    });
    fault_->addDismissButton();
}

/// However an opening ends, the box must name the step that Export would write.
void MainWindow::showOpenStep() {
    if (document_) steps_->setCurrentIndex(steps_->findData(fromPath(document_->info().location.path)));
    updateActions();
}

void MainWindow::compareWith(const fs::path& other) {
    workspace_->compareWith(other);
}

void MainWindow::askForComparison() {
    askForPath(PathKind::Folder, tr("Compare with"), folderOfDocument(),
               [this](const fs::path& path) { compareWith(path); });
}

void MainWindow::showDocument(DocumentPtr document) {
    document_ = std::move(document);
    const Location& location = document_->info().location;
    const QString host = isRemote(location.path) ? toQt(machineOf(location.path)) + ": " : "";
    setWindowTitle(
        tr("%1%2 / %3 — Shardlens").arg(host, toQt(location.runName()), toQt(location.stepName())));

    steps_->clear();
    for (const Location::Step& step : location.steps) {
        steps_->addItem(
            toQt(location.runFolder.empty() ? location.folder.filename().string() + " / " + step.label
                                            : step.label),
            fromPath(step.path));
    }
    if (steps_->findData(fromPath(location.path)) < 0)
        steps_->addItem(toQt(location.title()), fromPath(location.path));
    steps_->show();

    stack_->setCurrentWidget(workspace_);
    workspace_->showDocument(document_);
    settings_.addRecent(fromPath(location.path));
    showRecent();
    showOpenStep();
    saveSettings();
    lookForUnseenExport();
}

void MainWindow::saveSettings() {
    settingsSaver_.run(
        [remembered = settings()](Job& /*job*/) {
            remembered.save();
            return true;
        },
        [](bool /*saved*/) {});
}

Settings MainWindow::settings() const {
    Settings current = settings_;
    current.remotePrefixes = desk_->prefixes();
    current.geometry = saveGeometry();
    if (document_) current.splitter = workspace_->splitter().saveState();
    current.grouping = workspace_->tree().grouping();
    return current;
}

void MainWindow::showRecent() {
    welcome_->showRecent(settings_.recent);
    recentMenu_->clear();
    recentMenu_->setEnabled(!settings_.recent.isEmpty());
    for (const QString& path : settings_.recent)
        recentMenu_->addAction(QString(path).replace('&', "&&"), this, [this, path] { open(toPath(path)); });
}

void MainWindow::updateActions() {
    for (QAction* action : checkpointActions_) action->setEnabled(document_ != nullptr);
    const size_t selected = workspace_->tree().countSelected();
    exportAction_->setEnabled(document_ && !opener_.isBusy() && !isExporting());
    workspace_->stepsPage().allowExport(exportAction_->isEnabled());
    universalAction_->setEnabled(exportAction_->isEnabled());
    exportSelectionAction_->setEnabled(exportAction_->isEnabled() && selected > 0);
    compareBeforeAction_->setEnabled(document_ && !stepBefore(document_->info().location).empty());
    compareSelectedAction_->setEnabled(selected == 2);
}

void MainWindow::askForPath(PathKind kind, const QString& title, const fs::path& start,
                            const std::function<void(const fs::path&)>& use) {
    fs::path chosen;
    if (isRemote(start)) {
        chosen = BrowseDialog::ask(service_, title, start, this);
    } else if (kind == PathKind::Folder) {
        chosen = toPath(QFileDialog::getExistingDirectory(this, title, fromPath(start)));
    } else {
        chosen = toPath(QFileDialog::getOpenFileName(this, title, fromPath(start)));
    }
    if (!chosen.empty()) use(chosen);
}

void MainWindow::askForNodeFolder(const SaveAddress& request) {
    askForPath(PathKind::Folder, tr("Another node's folder of this checkpoint"), request.path,
               [this, request](const fs::path& folder) {
                   OpenOptions options = request.options;
                   options.alsoFolders.push_back(folder);
                   open(request.path, options);
               });
}

void MainWindow::askForRules(const SaveAddress& request) {
    askForPath(PathKind::File, tr("Tensor-parallel rules, as JSON"), request.path,
               [this, request](const fs::path& file) {
                   OpenOptions options = request.options;
                   options.tensorParallelRules = file;
                   open(request.path, options);
               });
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (event->mimeData()->urls().value(0).isLocalFile()) event->acceptProposedAction();
}

void MainWindow::dropEvent(QDropEvent* event) {
    open(toPath(event->mimeData()->urls().value(0).toLocalFile()));
    event->setDropAction(Qt::CopyAction);  // after a move, the file manager would delete the checkpoint
    event->accept();
}

}  // namespace lens::ui
