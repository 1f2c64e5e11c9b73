#pragma once

#include <QDialog>
#include <QVBoxLayout>

#include "ui/remote/folder_browser.h"

namespace lens::ui {

/// A file dialog for a host.
class BrowseDialog : public QDialog {
    Q_OBJECT

public:
    BrowseDialog(ServicePtr service, const QString& title, const QString& verb, QWidget* parent);

    /// Shows one that starts at that address. Empty if it is cancelled.
    static fs::path ask(ServicePtr service, const QString& title, const fs::path& start, QWidget* parent);

    FolderBrowser& browser() { return *browser_; }

protected:
    /// Return leads into folders, and accepts only where it leads nowhere.
    void keyPressEvent(QKeyEvent* event) override;
    void addAbove(QLayout* rows) { layout_->insertLayout(0, rows); }

private:
    FolderBrowser* browser_;
    QVBoxLayout* layout_ = new QVBoxLayout(this);
};

}  // namespace lens::ui
