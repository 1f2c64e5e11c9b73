// The main window's exports: from the dialog to the bar or the queue, and closing while one runs.

#include <QCloseEvent>
#include <QDir>
#include <QMessageBox>

#include "core/values/address.h"
#include "ui/bridge/release.h"
#include "ui/bridge/steps.h"
#include "ui/bridge/strings.h"
#include "ui/compare/shared_page.h"
#include "ui/export/export_bar.h"
#include "ui/export/export_dialog.h"
#include "ui/export/export_queue.h"
#include "ui/export/preselection.h"
#include "ui/run/steps_page.h"
#include "ui/window/main_window.h"
#include "ui/window/workspace.h"

namespace lens::ui {

void MainWindow::connectExports() {
    const auto conclude = [this] {
        updateActions();
        workspace_->runWatch().refresh();
        // A stop that never reached the host must not pass for one that did.
        const bool mayGoOn = exportBar_->isOutOfSight() || exportQueue_->isOutOfSight();
        const Quitting quitting = std::exchange(quitting_, Quitting::No);
        if (quitting == Quitting::Anyway || (quitting == Quitting::OnceStopped && !mayGoOn)) close();
    };
    connect(exportBar_, &ExportBar::started, this, &MainWindow::updateActions);
    connect(exportBar_, &ExportBar::started, exportQueue_, &QWidget::hide);
    connect(exportBar_, &ExportBar::ended, this, conclude);
    connect(exportBar_, &ExportBar::exported, this,
            [this](CheckpointId checkpoint, const ExportReport& report) {
                if (checkpoint == document_->id()) workspace_->sharedPage().showExport(report);
            });
    connect(exportQueue_, &ExportQueue::started, this, &MainWindow::updateActions);
    connect(exportQueue_, &ExportQueue::started, exportBar_, &QWidget::hide);
    connect(exportQueue_, &ExportQueue::ended, this, conclude);

    connect(&workspace_->stepsPage(), &StepsPage::exportWanted, this, &MainWindow::exportSteps);
    connect(&workspace_->stepsPage(), &StepsPage::folderWanted, this, [this] {
        askForPath(PathKind::Folder, tr("A folder with exports of this run"), folderOfDocument(),
                   [this](const fs::path& folder) { lookForExportsIn(folder); });
    });
    workspace_->runWatch().setExportFolders(settings_.exportFolders);
}

bool MainWindow::isExporting() const {
    return exportBar_->isExporting() || exportQueue_->isExporting();
}

void MainWindow::exportDocument(const std::vector<const TensorInfo*>& selection) {
    std::vector<std::string> names(selection.size());
    std::ranges::transform(selection, names.begin(), &TensorInfo::name);
    showExportOfDocument({.selection = std::move(names), .destination = usualDestination(document_->info())});
}

void MainWindow::exportUniversal() {
    showExportOfDocument(
        {.destination = usualDestination(document_->info(), "universal-"), .isUniversal = true});
}

void MainWindow::showExportOfDocument(ExportRequest request) {
    request.checkpoint = document_->checkpoint();
    request.discoveries = workspace_->readings()->discoveries();
    ExportDialog* dialog = showExportDialog(std::move(request));
    connect(workspace_, &Workspace::readingsChanged, dialog, [this, dialog] {
        const Readings& readings = *workspace_->readings();
        if (readings.document->checkpoint() == dialog->request().checkpoint)
            dialog->setDiscoveries(readings.discoveries());
    });
}

void MainWindow::exportSteps(const TickedSteps& ticked) {
    fault_->hide();
    opening_->begin(tr("Opening"));
    const auto open = [service = service_, steps = ticked.steps](Job& job) {
        return releasedByWorker(openNewestIntactStep(service, steps, job));
    };
    opener_.run(open, [this, ticked](OpenCheckpointPtr checkpoint) {
        opening_->hide();
        updateActions();
        showExportDialog({.checkpoint = std::move(checkpoint),
                          .ticked = ticked,
                          .destination = ticked.run.folder / "export",
                          .discoveries = ticked.discoveries});
    });
    updateActions();
}

ExportDialog* MainWindow::showExportDialog(ExportRequest request) {
    request.destination = suggestedDestination(request.destination);
    request.habits = settings_.exportHabits;
    request.program = program_;
    request.remotePrefix = desk_->prefixes().value(toQt(machineOf(request.destination))).toStdString();
    auto* dialog = new ExportDialog(std::move(request), this);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    const auto remember = [this, dialog](const ExportOptions& options) {
        settings_.exportHabits = dialog->habits();
        lookForExportsIn(options.destination);
    };
    connect(dialog, &ExportDialog::exportWanted, this,
            [this, dialog, remember](const ExportOptions& options) {
                remember(options);
                exportBar_->start(dialog->request().checkpoint, options, dialog->request().discoveries);
            });
    connect(dialog, &ExportDialog::queueWanted, this, [this, dialog, remember](const ExportOptions& options) {
        remember(options);
        exportQueue_->start(dialog->request().ticked.steps, options, dialog->request().discoveries);
    });
    dialog->open();
    return dialog;
}

fs::path MainWindow::suggestedDestination(const fs::path& usual) const {
    const bool isSample = document_->info().location.folder == sample_;
    return isSample ? toPath(QDir::homePath()) / usual.filename() : usual;
}

void MainWindow::lookForExportsIn(const fs::path& folder) {
    settings_.addExportFolder(fromPath(folder));
    saveSettings();
    workspace_->runWatch().setExportFolders(settings_.exportFolders);
}

void MainWindow::closeEvent(QCloseEvent* event) {
    if (!isExporting()) return event->accept();
    event->ignore();
    const QString cost =
        exportBar_->isExporting() ? exportBar_->costOfStopping() : exportQueue_->costOfStopping();
    auto* question = new QMessageBox(QMessageBox::Question, tr("An export is running"),
                                     tr("Stop it and quit? %1").arg(cost), QMessageBox::NoButton, this);
    question->setAttribute(Qt::WA_DeleteOnClose);
    question->setTextFormat(Qt::PlainText);
    question->setDefaultButton(question->addButton(tr("Keep exporting"), QMessageBox::RejectRole));
    QPushButton* stop = question->addButton(tr("Stop and quit"), QMessageBox::DestructiveRole);
    stop->setAutoDefault(false);
    stop->setObjectName("stopAndQuit");
    connect(stop, &QPushButton::clicked, this, [this] {
        quitting_ = Quitting::OnceStopped;
        exportBar_->cancel();
        exportQueue_->cancelAll();
        if (!isExporting()) close();
    });
    if (exportBar_->outlivesWindow()) {
        question->setText(
            tr("It can go on without this window, which finds it again when you next open a checkpoint "
               "on that host.\n\nOr stop it? %1")
                .arg(cost));
        QPushButton* leave = question->addButton(tr("Let it run and quit"), QMessageBox::AcceptRole);
        leave->setObjectName("leaveAndQuit");
        connect(leave, &QPushButton::clicked, this, [this] {
            quitting_ = Quitting::Anyway;
            service_->disconnect();
            if (!isExporting()) close();
        });
    }
    question->open();
}

}  // namespace lens::ui
