#pragma once

#include <QComboBox>

#include "ui/remote/browse_dialog.h"
#include "ui/remote/remote_desk.h"

namespace lens::ui {

/// Chooses a host, and then a checkpoint there.
class OpenRemoteDialog : public BrowseDialog {
public:
    /// The hosts of the recent paths come first, and each starts where it was left.
    OpenRemoteDialog(ServicePtr service, RemoteDesk& desk, const QStringList& recent, QWidget* parent);

protected:
    void keyPressEvent(QKeyEvent* event) override;

private:
    void addHosts(const QStringList& machines);
    void showHost();
    void connectToHost();

    RemoteDesk& desk_;
    QMap<QString, fs::path> lastFolders_;
    JobRunner configReader_;
    QComboBox* host_ = new QComboBox;
    QLineEdit* prefix_ = new QLineEdit;
    QPushButton* connect_ = new QPushButton(tr("&Connect"));
};

}  // namespace lens::ui
