#include "ui/export/path_field.h"

#include <QDir>
#include <QFileDialog>
#include <QHBoxLayout>

#include "core/values/address.h"
#include "ui/bridge/strings.h"
#include "ui/remote/browse_dialog.h"

namespace lens::ui {

PathField::PathField(ServicePtr service, QString title)
    : service_(std::move(service)), title_(std::move(title)) {
    auto* button = new QPushButton(tr("Browse…"));
    button->setAutoDefault(false);
    edit_->setAccessibleName(title_);
    connect(button, &QPushButton::clicked, this, &PathField::browse);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addWidget(edit_);
    layout->addWidget(button);
    setFocusProxy(edit_);
}

std::filesystem::path PathField::path() const {
    const QString text = edit_->text().trimmed();
    if (!machine_.empty() && !text.isEmpty() && !isRemote(toPath(text))) {
        const QString anchor = text.startsWith('/') ? "" : text.startsWith('~') ? "/" : "/~/";
        return Address{machine_, toPath(anchor + text)}.spelled();
    }
    return toPath(text == "~" || text.startsWith("~/") ? QDir::homePath() + text.mid(1) : text);
}

std::filesystem::path PathField::anchoredPath() const {
    return path().empty() || isRemote(path()) ? path() : toPath(QDir::currentPath()) / path();
}

void PathField::browse() {
    const fs::path start = path().empty() ? Address{machine_}.spelled() : path();
    QString chosen;
    if (isRemote(start)) {
        chosen = fromPath(BrowseDialog::ask(service_, title_, start, this));
        if (!chosen.isEmpty() && !chosen.endsWith(extension_)) chosen += "/model";
    } else if (extension_.isEmpty()) {
        chosen = QFileDialog::getExistingDirectory(this, title_, fromPath(start));
    } else {
        chosen = QFileDialog::getSaveFileName(this, title_, fromPath(start), '*' + extension_, nullptr,
                                              QFileDialog::DontConfirmOverwrite);
    }
    if (!chosen.isEmpty()) edit_->setText(chosen.endsWith(extension_) ? chosen : chosen + extension_);
}

}  // namespace lens::ui
