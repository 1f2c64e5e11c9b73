#include "ui/remote/browse_dialog.h"

#include <QDialogButtonBox>
#include <QKeyEvent>

#include "core/values/address.h"
#include "ui/bridge/strings.h"

namespace lens::ui {

BrowseDialog::BrowseDialog(ServicePtr service, const QString& title, const QString& verb, QWidget* parent)
    : QDialog(parent), browser_(new FolderBrowser(std::move(service))) {
    setWindowTitle(title);
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    buttons->button(QDialogButtonBox::Cancel)->setIcon({});
    QPushButton* choose = buttons->addButton(verb, QDialogButtonBox::AcceptRole);
    choose->setObjectName("chooseRemote");
    layout_->addWidget(browser_, 1);
    layout_->addWidget(buttons);
    for (QPushButton* button : findChildren<QPushButton*>()) button->setAutoDefault(false);
    choose->setDefault(true);
    resize(720, 540);

    connect(browser_, &FolderBrowser::changed, choose,
            [this, choose] { choose->setEnabled(!browser_->chosen().empty()); });
    connect(browser_, &FolderBrowser::fileActivated, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    browser_->clear({});
}

fs::path BrowseDialog::ask(ServicePtr service, const QString& title, const fs::path& start, QWidget* parent) {
    BrowseDialog dialog(std::move(service), tr("%1, on %2").arg(title, toQt(machineOf(start))), tr("Choose"),
                        parent);
    dialog.browser().browse(start);
    return dialog.exec() == QDialog::Accepted ? dialog.browser().chosen() : fs::path();
}

void BrowseDialog::keyPressEvent(QKeyEvent* event) {
    const bool isReturn = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (!isReturn || !browser_->followReturn()) QDialog::keyPressEvent(event);
}

}  // namespace lens::ui
