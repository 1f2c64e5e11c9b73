#include "ui/export/export_dialog.h"

#include <QApplication>
#include <QClipboard>
#include <QDialogButtonBox>
#include <QFontDatabase>
#include <QMessageBox>
#include <functional>

#include "core/base/error.h"
#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/export/command_line.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

ExportDialog::ExportDialog(OpenCheckpointPtr checkpoint, std::vector<std::string> selection,
                           const QString& destination, QWidget* parent)
    : QDialog(parent),
      checkpoint_(std::move(checkpoint)),
      form_(new ExportForm(checkpoint_->info(), std::move(selection), destination)),
      files_(
          new TableModel({tr("File"), tr("Size")}, std::bind_front(&ExportDialog::fileCellAt, this), this)),
      names_(new TableModel({tr("Name"), tr("Shape"), tr("Dtype")},
                            std::bind_front(&ExportDialog::nameCellAt, this), this)),
      total_(plainLabel(LabelStyle::Muted)) {
    setWindowTitle(tr("Export %1").arg(toQt(checkpoint_->info().location.title())));
    files_->setObjectName("plannedFiles");
    names_->setObjectName("plannedNames");
    notice_->setObjectName("planNotice");
    export_->setObjectName("startExport");
    command_->setObjectName("command");
    command_->setReadOnly(true);
    command_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    command_->setFixedHeight(fontMetrics().height() * 4);

    auto* tabs = new QTabWidget;
    tabs->addTab(tableView(*files_), tr("Files"));
    tabs->addTab(tableView(*names_), tr("Names"));
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    buttons->addButton(export_, QDialogButtonBox::AcceptRole);
    const QPushButton* copy = buttons->addButton(tr("Copy the command"), QDialogButtonBox::ResetRole);
    for (QPushButton* button : buttons->findChildren<QPushButton*>()) {
        button->setAutoDefault(false);
        button->setIcon({});
    }

    auto* grid = new QGridLayout(this);
    grid->setHorizontalSpacing(16);
    grid->addWidget(form_, 0, 0, 2, 1);
    grid->addWidget(tabs, 0, 1);
    grid->addWidget(total_, 1, 1);
    grid->addWidget(notice_, 2, 0, 1, 2);
    grid->addWidget(plainLabel(LabelStyle::Muted, tr("The same on the command line")), 3, 0, 1, 2);
    grid->addWidget(command_, 4, 0, 1, 2);
    grid->addWidget(buttons, 5, 0, 1, 2);
    grid->setColumnStretch(0, 5);
    grid->setColumnStretch(1, 4);
    grid->setRowStretch(0, 1);
    export_->setDefault(true);
    resize(920, 500);

    connect(form_, &ExportForm::changed, this, &ExportDialog::askForPreview);
    connect(&previewer_, &JobRunner::failed, this, &ExportDialog::showFault);
    connect(copy, &QPushButton::clicked, this,
            [this] { QApplication::clipboard()->setText(command_->toPlainText()); });
    connect(buttons, &QDialogButtonBox::accepted, this, &ExportDialog::confirm);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    askForPreview();
}

TableModel::Cell ExportDialog::fileCellAt(int row, int column) const {
    const ExportContents::File& file = preview_.contents.files[row];
    if (column == 0) return {toQt(file.name)};
    return {toQt(formatBytes(file.bytes)), static_cast<qlonglong>(file.bytes)};
}

TableModel::Cell ExportDialog::nameCellAt(int row, int column) const {
    const ExportPreview::Name& name = preview_.names[row];
    if (column == 0) return {toQt(name.name)};
    return {column == 1 ? toQt(formatShape(name.shape)) : toQt(nameOf(name.dtype))};
}

void ExportDialog::askForPreview() {
    export_->setEnabled(false);
    try {
        options_ = form_->options();
    } catch (const Error& error) {
        previewer_.abandon();
        command_->clear();
        return showFault(error.finding());
    }
    const CheckpointInfo& info = checkpoint_->info();
    command_->setPlainText(toQt(commandLineFor(info.location.path, info.openedWith, options_)));
    const auto ask = [checkpoint = checkpoint_, options = options_](Job& job) {
        return checkpoint->service().previewExport(checkpoint->id(), options, job);
    };
    previewer_.run(ask, [this](ExportPreview preview) { showPreview(std::move(preview)); });
}

void ExportDialog::setPreview(ExportPreview preview) {
    names_->reset([] { return 0; });
    files_->reset([&] {
        preview_ = std::move(preview);
        return preview_.contents.files.size();
    });
    names_->reset([this] { return preview_.names.size(); });
}

void ExportDialog::showPreview(ExportPreview preview) {
    if (preview.obstacle) return showFault(*preview.obstacle);
    setPreview(std::move(preview));
    const ExportContents& contents = preview_.contents;
    total_->setText(tr("%1 in %2, %3")
                        .arg(toQt(plural(contents.tensorCount, "tensor")),
                             toQt(plural(std::ssize(contents.files), "file")),
                             toQt(formatBytes(contents.totalBytes()))));
    showFindings();
    export_->setEnabled(true);
}

void ExportDialog::showFindings() {
    constexpr qsizetype kMostShown = 6;  // a damaged run may have one for each rank
    QStringList warnings;
    QStringList notes;
    if (!preview_.replaced.empty())
        warnings << tr("This replaces %1.").arg(toQt(listNames(preview_.replaced, 3)));
    for (const Finding& finding : preview_.findings) {
        QStringList& list = finding.severity == Severity::Note ? notes : warnings;
        list << messageWithControls(finding).replace('\n', ' ');
    }
    QStringList lines = warnings + notes;
    if (lines.empty()) return notice_->hide();
    if (lines.size() > kMostShown + 1) {
        const QString rest =
            tr("And %1 more, which the command below prints with --dry-run.").arg(lines.size() - kMostShown);
        lines = lines.first(kMostShown) << rest;
    }
    if (warnings.empty()) return notice_->present(Notice::Tone::Note, tr("Good to know"), lines.join('\n'));
    notice_->present(Notice::Tone::Warning, tr("Before you export"), lines.join('\n'));
}

void ExportDialog::showFault(const Finding& fault) {
    setPreview({});
    total_->clear();
    notice_->present(Notice::Tone::Error, tr("Cannot export"), messageWithControls(fault));
}

void ExportDialog::confirm() {
    const auto start = [this] {
        emit exportWanted(checkpoint_, options_);
        accept();
    };
    if (preview_.replaced.empty()) return start();
    auto* question =
        new QMessageBox(QMessageBox::Warning, tr("Replace the earlier export?"),
                        tr("%1 already holds %2.\n\nThey are removed only once the new export is complete.")
                            .arg(fromPath(preview_.contents.folder), toQt(listNames(preview_.replaced))),
                        QMessageBox::Cancel, this);
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    QPushButton* replace = question->addButton(tr("Replace"), QMessageBox::DestructiveRole);
    replace->setObjectName("replace");
    connect(replace, &QPushButton::clicked, this, [this, start] {
        options_.overwrite = true;
        start();
    });
    question->open();
}

}  // namespace lens::ui
