// The main window's menus and shortcuts.

#include <QActionGroup>
#include <QApplication>
#include <QClipboard>
#include <QMenuBar>
#include <QMessageBox>
#include <QTabBar>

#include "core/base/text.h"
#include "core/values/address.h"
#include "ui/bridge/report.h"
#include "ui/bridge/steps.h"
#include "ui/bridge/strings.h"
#include "ui/export/command_line.h"
#include "ui/pages/tree_panel.h"
#include "ui/widgets/theme.h"
#include "ui/window/main_window.h"
#include "ui/window/manual_window.h"
#include "ui/window/workspace.h"

namespace lens::ui {
namespace {

std::vector<std::string> namesOf(const std::vector<const TensorInfo*>& tensors) {
    std::vector<std::string> names(tensors.size());
    std::ranges::transform(tensors, names.begin(), &TensorInfo::name);
    return names;
}

void copyNamesOf(const std::vector<const TensorInfo*>& tensors) {
    QApplication::clipboard()->setText(toQt(separatedBy(namesOf(tensors), "\n")));
}

}  // namespace

void MainWindow::buildMenus() {
    buildFileMenu();
    buildTensorMenu();
    buildViewMenu();
    buildHelpMenu();
}

void MainWindow::buildTensorMenu() {
    QMenu& tensor = *menuBar()->addMenu(tr("&Tensor"));
    addCheckpointAction(tensor, tr("&Find"), QKeySequence::Find,
                        [this] { workspace_->tree().focusFilter(); });
    QAction* copyNames = addCheckpointAction(tensor, tr("Copy &names"), tr("Ctrl+Shift+C"),
                                             [this] { workspace_->tree().askForSelection(copyNamesOf); });
    copyNames->setObjectName("copyNames");
    QAction* copyPython = addCheckpointAction(tensor, tr("Copy as &Python"), tr("Ctrl+Shift+P"), [this] {
        workspace_->tree().askForSelection([this](const std::vector<const TensorInfo*>& tensors) {
            copyAsPython(namesOf(tensors), State::Weights);
        });
    });
    copyPython->setObjectName("copyAsPython");
    connect(workspace_, &Workspace::pythonWanted, this,
            [this](const TensorKey& key) { copyAsPython({key.name}, key.state); });
    compareSelectedAction_ = tensor.addAction(tr("&Compare the two selected"), tr("Ctrl+Shift+D"), this,
                                              [this] { workspace_->compareSelected(); });
    compareSelectedAction_->setObjectName("compareSelected");
    tensor.addAction(exportSelectionAction_);
    workspace_->tree().setContextActions(
        {copyNames, copyPython, compareSelectedAction_, exportSelectionAction_});

    tensor.addSeparator();
    addCheckpointAction(tensor, tr("&Go to the tree"), tr("Ctrl+T"),
                        [this] { workspace_->tree().focusTree(); });
    tensor.addMenu(tr("C&olumns"))->addActions(workspace_->tree().columns().toggles());
    QMenu& sort = *tensor.addMenu(tr("&Sort by"));
    sort.addAction(tr("The model's own order"), this, [this] { workspace_->tree().columns().sortBy(-1); });
    sort.addAction(tr("Name"), this, [this] { workspace_->tree().columns().sortBy(kName); });
    int column = kMarks;
    for (const QAction* shown : workspace_->tree().columns().toggles())
        sort.addAction(shown->text(), this,
                       [this, column = column++] { workspace_->tree().columns().sortBy(column); });
}

void MainWindow::copyAsPython(const std::vector<std::string>& names, State state) {
    if (names.empty()) return;
    const CheckpointInfo& info = workspace_->readings()->document->info();
    const QString prefix = desk_->prefixes().value(toQt(Address::of(info.location.path).machine));
    QApplication::clipboard()->setText(
        toQt(pythonFor({info.location.path, info.openedWith, prefix.toStdString()}, names, state)));
}

void MainWindow::buildHelpMenu() {
    QMenu& help = *menuBar()->addMenu(tr("&Help"));
    help.addAction(tr("&Manual"), Qt::Key_F1, this, [this] { (new ManualWindow(this))->show(); })
        ->setObjectName("showManual");
    help.addAction(tr("Open the &sample"), this, [this] { open(sample_); });
    help.addAction(tr("&About Shardlens"), this, [this] {
        QMessageBox::about(
            this, tr("About Shardlens"),
            tr("<b>Shardlens %1</b><p>Inspects and exports DeepSpeed and FSDP checkpoints. Nothing in "
               "a checkpoint is ever executed.<p>"
               "Free software under the GNU GPL, version 3 or later.")
                .arg(SHARDLENS_VERSION));
    });
    help.addAction(tr("About &Qt"), &QApplication::aboutQt);
}

void MainWindow::buildFileMenu() {
    QMenu& file = *menuBar()->addMenu(tr("&File"));
    const auto openHere = [this](PathKind kind, const QString& title) {
        const fs::path start = isRemote(folderOfDocument()) ? fs::path() : folderOfDocument();
        askForPath(kind, title, start, [this](const fs::path& path) { open(path); });
    };
    openAction_ = file.addAction(tr("&Open folder…"), QKeySequence::Open, this,
                                 [openHere] { openHere(PathKind::Folder, tr("Open a checkpoint")); });
    file.addAction(tr("Open &file…"), tr("Ctrl+Shift+O"), this,
                   [openHere] { openHere(PathKind::File, tr("Open a checkpoint's file")); });
    openRemoteAction_ = file.addAction(tr("Open re&mote…"), tr("Ctrl+R"), this, &MainWindow::askForRemote);
    openRemoteAction_->setObjectName("openRemote");
    recentMenu_ = file.addMenu(tr("Open &recent"));
    addCheckpointAction(file, tr("Re&load"), QKeySequence::Refresh,
                        [this] { open(document_->info().location.path, document_->info().openedWith); });
    addCheckpointAction(file, tr("&Add another node's folder…"), {},
                        [this] { askForNodeFolder(requestOfDocument()); });
    addCheckpointAction(file, tr("Choose &tensor-parallel rules…"), {},
                        [this] { askForRules(requestOfDocument()); });
    file.addSeparator();

    addCheckpointAction(file, tr("C&heck everything"), tr("Ctrl+K"), [this] { workspace_->runCheck(); });
    QMenu& compare = *file.addMenu(tr("&Compare with"));
    const auto comparePath = [this](const fs::path& path) { compareWith(path); };
    compareBeforeAction_ = compare.addAction(tr("The step &before"), tr("Ctrl+B"), this,
                                             [this] { compareWith(stepBefore(document_->info().location)); });
    compareBeforeAction_->setObjectName("compareBefore");
    addCheckpointAction(compare, tr("A &folder…"), tr("Ctrl+D"), [this] { askForComparison(); });
    addCheckpointAction(compare, tr("A f&ile…"), {}, [this, comparePath] {
        askForPath(PathKind::File, tr("Compare with"), folderOfDocument(), comparePath);
    });
    addCheckpointAction(file, tr("Co&py report"), tr("Ctrl+Shift+R"), [this] {
        QApplication::clipboard()->setText(reportOf(*workspace_->readings()));
    })->setObjectName("copyReport");
    file.addSeparator();

    exportAction_ = file.addAction(tr("&Export…"), tr("Ctrl+E"), this, [this] { exportDocument({}); });
    exportSelectionAction_ = file.addAction(tr("Export &selection…"), tr("Ctrl+Shift+E"), this, [this] {
        workspace_->tree().askForSelection([this](const auto& selection) { exportDocument(selection); });
    });
    exportSelectionAction_->setObjectName("exportSelection");
    universalAction_ = file.addAction(tr("Resume on another number of &GPUs…"), tr("Ctrl+U"), this,
                                      &MainWindow::exportUniversal);
    universalAction_->setObjectName("exportUniversal");
    file.addSeparator();
    file.addAction(tr("&Quit"), tr("Ctrl+Q"), this, &QWidget::close);
}

void MainWindow::buildViewMenu() {
    QMenu& view = *menuBar()->addMenu(tr("&View"));
    QTabWidget* pages = &workspace_->pages();
    for (int page = 0; page < pages->count(); ++page) {
        addCheckpointAction(view, pages->tabText(page), tr("Ctrl+%1").arg(page + 1), [this, pages, page] {
            if (!pages->isTabVisible(page))
                return askForComparison();  // the one page that waits for a choice
            pages->setCurrentIndex(page);
            pages->tabBar()->setFocus();
        });
    }
    view.addSeparator();
    auto* themes = new QActionGroup(this);
    for (const auto& entry : {std::pair(tr("&System colours"), Theme::System),
                              std::pair(tr("&Light"), Theme::Light), std::pair(tr("&Dark"), Theme::Dark)}) {
        QAction* action = view.addAction(entry.first, this, [this, theme = entry.second] {
            settings_.theme = theme;
            applyTheme(theme);
        });
        action->setCheckable(true);
        action->setChecked(entry.second == settings_.theme);
        themes->addAction(action);
    }
}

QAction* MainWindow::addCheckpointAction(QMenu& menu, const QString& text, const QKeySequence& shortcut,
                                         const std::function<void()>& run) {
    return checkpointActions_.emplace_back(menu.addAction(text, shortcut, this, run));
}

}  // namespace lens::ui
