#include "ui/remote/open_remote_dialog.h"

#include <QCompleter>
#include <QDir>
#include <QFormLayout>
#include <QKeyEvent>

#include "core/values/address.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/identity.h"

namespace lens::ui {
namespace {

/// A whole address may be pasted in place of a host.
fs::path addressIn(const QComboBox& box) {
    const QString text = box.currentText().trimmed();
    return toPath(isRemote(toPath(text)) ? text : "ssh://" + text);
}

}  // namespace

OpenRemoteDialog::OpenRemoteDialog(ServicePtr service, RemoteDesk& desk, const QStringList& recent,
                                   QWidget* parent)
    : BrowseDialog(std::move(service), tr("Open remote"), tr("Open"), parent), desk_(desk) {
    identify(host_, "remoteHost", tr("Host"));
    identify(prefix_, "remotePrefix", tr("Command prefix"));
    connect_->setObjectName("connectRemote");
    connect_->setAutoDefault(false);
    host_->setEditable(true);
    host_->setInsertPolicy(QComboBox::NoInsert);
    host_->completer()->setCompletionMode(QCompleter::PopupCompletion);  // inline, it would swallow Return
    host_->lineEdit()->setPlaceholderText(tr("A name from your SSH config, or user@host"));
    prefix_->setPlaceholderText(tr("Optional, to leave the login node: srun -n 1 -c 8 -p cpu -t 120"));

    auto* hostRow = new QHBoxLayout;
    hostRow->addWidget(host_, 1);
    hostRow->addWidget(connect_);
    auto* hostLabel = new QLabel(tr("&Host"));
    hostLabel->setBuddy(host_);
    auto* rows = new QFormLayout;
    rows->addRow(hostLabel, hostRow);
    rows->addRow(tr("Command &prefix"), prefix_);
    rows->setContentsMargins(0, 0, 0, 8);
    addAbove(rows);
    setTabOrder(host_, prefix_);
    setTabOrder(prefix_, connect_);

    connect(host_, &QComboBox::currentTextChanged, this, &OpenRemoteDialog::showHost);
    connect(prefix_, &QLineEdit::textEdited, this,
            [this] { browser().clear(tr("Connect to use this prefix")); });
    connect(connect_, &QPushButton::clicked, this, &OpenRemoteDialog::connectToHost);
    for (const QString& path : recent) {
        const QString machine = toQt(machineOf(toPath(path)));
        if (machine.isEmpty() || lastFolders_.contains(machine)) continue;
        lastFolders_.insert(machine, toPath(path).parent_path());
        addHosts({machine});
    }
    const auto readConfig = [home = toPath(QDir::homePath())](Job& /*job*/) {
        QStringList machines;
        for (const std::string& name : hostsInSshConfig(home)) machines << toQt(name);
        return machines;
    };
    configReader_.run(readConfig, [this](const QStringList& machines) { addHosts(machines); });
    showHost();
    host_->setFocus();
}

void OpenRemoteDialog::addHosts(const QStringList& machines) {
    const QString typed = host_->currentText();
    {
        const QSignalBlocker quiet(host_);
        for (const QString& machine : machines) {
            if (host_->findText(machine) < 0) host_->addItem(machine);
        }
        if (!typed.isEmpty()) return host_->setEditText(typed);
    }
    host_->lineEdit()->selectAll();
    showHost();
}

void OpenRemoteDialog::showHost() {
    const QString machine = toQt(machineOf(addressIn(*host_)));
    prefix_->setText(desk_.prefixes().value(machine));
    connect_->setEnabled(!machine.isEmpty());
    browser().clear(tr("Connect to see the host's folders"));
}

void OpenRemoteDialog::connectToHost() {
    connect_->setFocus();  // a passphrase that is typed too early must not land in a field that is stored
    const fs::path address = addressIn(*host_);
    const QString machine = toQt(machineOf(address));
    QMap<QString, QString> prefixes = desk_.prefixes();
    prefixes[machine] = prefix_->text().trimmed();
    if (prefixes[machine].isEmpty()) prefixes.remove(machine);
    desk_.setPrefixes(prefixes);
    const bool hasPath = fromPath(address) != "ssh://" + machine;
    browser().browse(hasPath ? address : lastFolders_.value(machine, address));
}

void OpenRemoteDialog::keyPressEvent(QKeyEvent* event) {
    const QWidget* focus = focusWidget();
    const bool isReturn = event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter;
    if (isReturn && (focus == host_ || focus == prefix_ || focus == connect_)) return connect_->click();
    BrowseDialog::keyPressEvent(event);
}

}  // namespace lens::ui
