#include "ui/widgets/path_field.h"

#include <QDir>
#include <QFileDialog>
#include <QHBoxLayout>

#include "ui/bridge/strings.h"

namespace lens::ui {

PathField::PathField(QString title) : title_(std::move(title)) {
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
    return toPath(text == "~" || text.startsWith("~/") ? QDir::homePath() + text.mid(1) : text);
}

void PathField::browse() {
    const QString start = fromPath(path());
    const QString chosen = extension_.isEmpty()
                               ? QFileDialog::getExistingDirectory(this, title_, start)
                               : QFileDialog::getSaveFileName(this, title_, start, '*' + extension_, nullptr,
                                                              QFileDialog::DontConfirmOverwrite);
    if (!chosen.isEmpty()) edit_->setText(chosen.endsWith(extension_) ? chosen : chosen + extension_);
}

}  // namespace lens::ui
