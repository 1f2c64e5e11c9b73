#include "ui/window/main_window.h"

#include <QComboBox>
#include <QDir>
#include <QDropEvent>
#include <QFileDialog>
#include <QMenu>
#include <QMessageBox>
#include <QMimeData>
#include <QStackedWidget>

#include "ui/bridge/strings.h"
#include "ui/export/export_bar.h"
#include "ui/pages/findings_page.h"
#include "ui/pages/shared_page.h"
#include "ui/pages/tree_panel.h"
#include "ui/pages/welcome_page.h"
#include "ui/window/workspace.h"

namespace lens::ui {

MainWindow::MainWindow(Settings settings, fs::path sample)
    : settings_(std::move(settings)),
      sample_(std::move(sample)),
      steps_(new QComboBox),
      fault_(new Notice),
      opening_(new ProgressStrip(opener_)),
      stack_(new QStackedWidget),
      welcome_(new WelcomePage),
      workspace_(new Workspace),
      exportBar_(new ExportBar) {
    setWindowTitle("Shardlens");
    setWindowIcon(QIcon(":/icons/shardlens.png"));
    setAcceptDrops(true);
    fault_->setObjectName("openFault");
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

    connect(&opener_, &JobRunner::failed, this, [this](const QString& message) {
        fault_->present(Notice::Tone::Error, tr("Cannot open it"), message);
        fault_->addDismissButton();
        if (checkpoint_)
            steps_->setCurrentIndex(std::max(steps_->findData(fromPath(checkpoint_->location.path)), 0));
    });
    connect(welcome_, &WelcomePage::folderWanted, openAction_, &QAction::trigger);
    connect(welcome_, &WelcomePage::sampleWanted, this, [this] { open(sample_); });
    connect(welcome_, &WelcomePage::pathChosen, this, [this](const QString& path) { open(toPath(path)); });
    connect(&workspace_->tree(), &TreePanel::selectionChanged, this, &MainWindow::updateActions);
    connect(&workspace_->findingsPage(), &FindingsPage::folderWanted, this, &MainWindow::askForNodeFolder);
    connect(&workspace_->findingsPage(), &FindingsPage::rulesWanted, this, &MainWindow::askForRules);
    connect(exportBar_, &ExportBar::started, this, &MainWindow::updateActions);
    connect(exportBar_, &ExportBar::ended, this, [this] {
        updateActions();
        if (closesAfterExport_) close();
    });
    connect(exportBar_, &ExportBar::tiesExamined, this,
            [this](const CheckpointPtr& exported, const ExportBar::TieFates& fates) {
                if (exported == checkpoint_) workspace_->sharedPage().showExportedTies(fates);
            });

    if (!restoreGeometry(settings_.geometry)) resize(1360, 820);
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

    steps_->setObjectName("steps");
    steps_->setToolTip(tr("The steps of this run"));
    steps_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    steps_->setMaximumWidth(600);
    connect(steps_, &QComboBox::activated, this, [this] {
        open(toPath(steps_->currentData().toString()),
             {.tensorParallelRules = openOptions_.tensorParallelRules});
    });

    auto* header = new QHBoxLayout;
    header->addWidget(buttonFor(openAction_, tr("Open…")));
    header->addWidget(steps_);
    header->addStretch();
    header->addWidget(exportButton);
    steps_->hide();
    return header;
}

void MainWindow::open(const fs::path& path, const OpenOptions& options) {
    fault_->hide();
    opening_->begin(tr("Opening"));
    opener_.run(
        [path, options](Job& job) { return openCheckpoint(path, options, job); },
        [this, options](CheckpointPtr checkpoint) { showCheckpoint(std::move(checkpoint), options); });
}

void MainWindow::compareWith(const fs::path& other) {
    workspace_->compareWith(other);
}

void MainWindow::addFolder(const fs::path& folder) {
    OpenOptions options = openOptions_;
    options.alsoFolders.push_back(folder);
    open(checkpoint_->location.path, options);
}

void MainWindow::showCheckpoint(CheckpointPtr checkpoint, OpenOptions options) {
    checkpoint_ = std::move(checkpoint);
    openOptions_ = std::move(options);
    const Location& location = checkpoint_->location;
    opening_->hide();
    setWindowTitle(tr("%1 — Shardlens").arg(toQt(location.title())));

    steps_->clear();
    for (const Location::Step& step : location.steps) {
        steps_->addItem(
            toQt(location.runFolder.empty() ? location.folder.filename().string() + " / " + step.label
                                            : step.label),
            fromPath(step.path));
    }
    if (steps_->findData(fromPath(location.path)) < 0)
        steps_->addItem(toQt(location.title()), fromPath(location.path));
    steps_->setCurrentIndex(steps_->findData(fromPath(location.path)));
    steps_->show();

    stack_->setCurrentWidget(workspace_);
    workspace_->showCheckpoint(checkpoint_);
    settings_.addRecent(fromPath(location.path));
    showRecent();
    updateActions();
    settingsSaver_.run(
        [remembered = settings()](Job& /*job*/) {
            remembered.save();
            return true;
        },
        [](bool /*saved*/) {});
}

Settings MainWindow::settings() const {
    Settings current = settings_;
    current.geometry = saveGeometry();
    if (checkpoint_) current.splitter = workspace_->splitter().saveState();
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
    for (QAction* action : checkpointActions_) action->setEnabled(checkpoint_ != nullptr);
    const size_t selected = workspace_->tree().selectedTensors().size();
    exportAction_->setEnabled(checkpoint_ && !exportBar_->isExporting());
    exportSelectionAction_->setEnabled(exportAction_->isEnabled() && selected > 0);
    compareSelectedAction_->setEnabled(selected == 2);
}

void MainWindow::showExportDialog(bool onlySelection) {
    std::vector<std::string> selection;
    if (onlySelection)
        std::ranges::transform(workspace_->tree().selectedTensors(), std::back_inserter(selection),
                               &Tensor::name);
    auto* dialog =
        new ExportDialog(checkpoint_, openOptions_, std::move(selection), suggestedDestination(), this);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    connect(dialog, &ExportDialog::exportWanted, exportBar_, &ExportBar::start);
    dialog->open();
}

QString MainWindow::suggestedDestination() const {
    const fs::path& folder = checkpoint_->location.folder;
    // Not "checkpoint-N-export": the Trainer deletes old folders whose names start like that.
    const std::string name = "export-" + folder.filename().string();
    return fromPath(folder == sample_ ? toPath(QDir::homePath()) / name : folder.parent_path() / name);
}

void MainWindow::askForFolder(const QString& title, const std::function<void(const fs::path&)>& use) {
    const QString folder = QFileDialog::getExistingDirectory(
        this, title, checkpoint_ ? fromPath(checkpoint_->location.folder) : QString());
    if (!folder.isEmpty()) use(toPath(folder));
}

void MainWindow::askForFile(const QString& title, const std::function<void(const fs::path&)>& use) {
    const QString file = QFileDialog::getOpenFileName(
        this, title, checkpoint_ ? fromPath(checkpoint_->location.folder) : QString());
    if (!file.isEmpty()) use(toPath(file));
}

void MainWindow::askForNodeFolder() {
    askForFolder(tr("Another node's folder of this checkpoint"),
                 [this](const fs::path& folder) { addFolder(folder); });
}

void MainWindow::askForRules() {
    askForFile(tr("Tensor-parallel rules, as JSON"), [this](const fs::path& file) {
        OpenOptions options = openOptions_;
        options.tensorParallelRules = file;
        open(checkpoint_->location.path, options);
    });
}

void MainWindow::closeEvent(QCloseEvent* event) {
    if (!exportBar_->isExporting()) return event->accept();
    event->ignore();
    auto* question = new QMessageBox(QMessageBox::Question, tr("An export is running"),
                                     tr("Stop it and quit? The destination stays as it was."),
                                     QMessageBox::NoButton, this);
    question->setAttribute(Qt::WA_DeleteOnClose);
    question->addButton(tr("Keep exporting"), QMessageBox::RejectRole);
    QPushButton* stop = question->addButton(tr("Stop and quit"), QMessageBox::DestructiveRole);
    stop->setObjectName("stopAndQuit");
    connect(stop, &QPushButton::clicked, this, [this] {
        closesAfterExport_ = true;
        exportBar_->cancel();
        if (!exportBar_->isExporting()) close();
    });
    question->open();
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
