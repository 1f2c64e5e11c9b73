// The main window and other machines: opening there, a copy of the program, a lost connection, and exports
// that went on meanwhile.

#include <QApplication>
#include <QMessageBox>

#include "core/base/text.h"
#include "core/values/address.h"
#include "ui/bridge/strings.h"
#include "ui/export/export_bar.h"
#include "ui/export/export_queue.h"
#include "ui/remote/open_remote_dialog.h"
#include "ui/window/main_window.h"

namespace lens::ui {

void MainWindow::connectHosts() {
    connect(desk_.get(), &RemoteDesk::copyWanted, this, &MainWindow::askToCopy);
    connect(desk_.get(), &RemoteDesk::connectionLost, this, &MainWindow::showLoss);
    connect(exportBar_, &ExportBar::dismissed, this, &MainWindow::lookForUnseenExport);
    connect(exportBar_, &ExportBar::reconnectWanted, this, [this](const SaveAddress& source) {
        const bool isOnThatHost =
            document_ && machineOf(document_->info().location.path) == machineOf(source.path);
        const SaveAddress wanted = isOnThatHost ? requestOfDocument() : source;
        open(wanted.path, wanted.options);
    });
}

void MainWindow::askForRemote() {
    auto* dialog = new OpenRemoteDialog(service_, *desk_, settings_.recent, this);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    connect(dialog, &QDialog::accepted, this, [this, dialog] { open(dialog->browser().chosen()); });
    connect(dialog, &QDialog::rejected, this, [this, before = desk_->prefixes()] {
        desk_->setPrefixes(before);
        if (isExporting()) return;  // a queue has nothing open between its steps
        QThreadPool::globalInstance()->start([service = service_] { service->leaveIdleHosts(); });
    });
    dialog->open();
}

void MainWindow::askToCopy(const CopyOffer& offer, const RemoteDesk::Consent& consent) {
    const QString machine = toQt(offer.machine);
    const QString lack =
        offer.otherVersion.empty()
            ? tr("%1 has no shardlens-cli.").arg(machine)
            : tr("%1 has another version: %2.").arg(machine, toQt(printable(offer.otherVersion)));
    const QString text =
        tr("%1\n\nShardlens can copy its command line there, as one file of %2 in your cache folder:\n"
           "%3\n\nIt runs only when you connect or export, and you may delete it at any time.")
            .arg(lack, toQt(formatBytes(offer.bytes)),
                 toQt(printable(fs::path(offer.file).parent_path().native())));
    QWidget* dialog = QApplication::activeModalWidget();
    auto* question = new QMessageBox(QMessageBox::Question, tr("Copy the program to %1?").arg(machine), text,
                                     QMessageBox::NoButton, dialog != nullptr ? dialog : this);
    question->setAttribute(Qt::WA_DeleteOnClose);
    question->setTextFormat(Qt::PlainText);
    question->addButton(tr("Cancel"), QMessageBox::RejectRole)->setObjectName("declineCopy");
    QPushButton* copy = question->addButton(tr("Copy and connect"), QMessageBox::AcceptRole);
    copy->setObjectName("copyProgram");
    question->setDefaultButton(copy);
    connect(question, &QDialog::finished, this,
            [question, copy, consent] { consent->set_value(question->clickedButton() == copy); });
    connect(desk_.get(), &RemoteDesk::copyWithdrawn, question, &QObject::deleteLater);
    question->open();
}

void MainWindow::showLoss(const QString& machine, const QString& message) {
    if (!document_ || toQt(machineOf(document_->info().location.path)) != machine) return;
    fault_->present(Notice::Tone::Warning, tr("Not connected to %1").arg(machine), message);
    fault_->addButton(tr("Reconnect"),
                      [this] { open(requestOfDocument().path, requestOfDocument().options); });
}

void MainWindow::lookForUnseenExport() {
    if (!document_ || !isRemote(document_->info().location.path) || isExporting()) return;
    if (exportQueue_->isVisible()) return;  // it has its own word on each step, and must stay in sight
    const auto ask = [service = service_, place = document_->info().location.path](Job& job) {
        return service->unseenExports(place, job);
    };
    exportFinder_.run(ask, [this](const std::vector<RemoteExport>& unseen) {
        if (isExporting()) return;
        if (!unseen.empty()) return exportBar_->follow(service_, unseen[0]);
        if (exportBar_->isOutOfSight()) exportBar_->showNotFound();
    });
}

}  // namespace lens::ui
