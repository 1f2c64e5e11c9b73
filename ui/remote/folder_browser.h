#pragma once

#include <QLineEdit>
#include <QListWidget>

#include "core/service/service.h"
#include "ui/widgets/notice.h"
#include "ui/widgets/progress_strip.h"

namespace lens::ui {

/// Walks through the folders of a host.
class FolderBrowser : public QWidget {
    Q_OBJECT

public:
    explicit FolderBrowser(ServicePtr service);

    /// That folder, or the nearest one above it that exists. It connects if it has to.
    void browse(const fs::path& address);
    /// With a line that says why.
    void clear(const QString& reason);
    /// The selected entry, or else what the field names. Empty before the host has answered.
    fs::path chosen() const;
    /// Goes where Return leads from the field or a folder. False if that is nowhere new.
    bool followReturn();

signals:
    void changed();
    void fileActivated();

private:
    void showListing(const FolderListing& listing);
    fs::path typed() const;
    fs::path pathOf(const QListWidgetItem& entry) const;

    ServicePtr service_;
    fs::path folder_;
    JobRunner lister_;
    QPushButton* up_ = new QPushButton(tr("&Up"));
    QLineEdit* field_ = new QLineEdit;
    QListWidget* entries_ = new QListWidget;
    ProgressStrip* progress_ = new ProgressStrip(lister_, tr("Stop"));
    Notice* fault_ = new Notice;
};

}  // namespace lens::ui
