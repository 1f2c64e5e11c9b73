#include "ui/export/export_dialog.h"

#include <QApplication>
#include <QClipboard>
#include <QDialogButtonBox>
#include <QFontDatabase>
#include <QMessageBox>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/destination.h"
#include "ui/bridge/strings.h"
#include "ui/widgets/labels.h"

namespace lens::ui {

ExportDialog::ExportDialog(CheckpointPtr checkpoint, OpenOptions open, std::vector<std::string> selection,
                           const QString& destination, QWidget* parent)
    : QDialog(parent),
      checkpoint_(std::move(checkpoint)),
      open_(std::move(open)),
      form_(new ExportForm(*checkpoint_, std::move(selection), destination)),
      files_(new TableModel(
          {tr("File"), tr("Size")},
          [this](int row, int column) {
              const ExportPlan::File& file = preview_.files[row];
              return column == 0 ? TableModel::Cell{toQt(file.name)}
                                 : TableModel::Cell{toQt(formatBytes(file.bytes)),
                                                    static_cast<qlonglong>(file.bytes)};
          },
          this)),
      names_(new TableModel(
          {tr("Name"), tr("Shape"), tr("Dtype")},
          [this](int row, int column) {
              const auto& [name, header] = preview_.names[row];
              return TableModel::Cell{toQt(column == 0   ? *name
                                           : column == 1 ? formatShape(header->shape)
                                                         : std::string(nameOf(header->dtype)))};
          },
          this)),
      total_(plainLabel(LabelStyle::Muted)) {
    setWindowTitle(tr("Export %1").arg(toQt(checkpoint_->location.title())));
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

    connect(form_, &ExportForm::changed, this, &ExportDialog::replan);
    connect(&planner_, &JobRunner::failed, this, &ExportDialog::showFault);
    connect(copy, &QPushButton::clicked, this,
            [this] { QApplication::clipboard()->setText(command_->toPlainText()); });
    connect(buttons, &QDialogButtonBox::accepted, this, &ExportDialog::confirm);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    replan();
}

ExportDialog::Preview ExportDialog::previewOf(CheckpointPtr checkpoint, ExportOptions options, Job& job) {
    Preview preview{std::make_shared<ExportPlan>(planExport(std::move(checkpoint), std::move(options), job))};
    const ExportPlan& plan = *preview.plan;
    preview.files = plan.files();
    for (const Shard& shard : plan.shards) {
        for (const TensorHeader& header : shard.headers) {
            for (const std::string& name : header.names) preview.names.emplace_back(&name, &header);
        }
    }
    preview.replaced = namesToReplace(plan);
    if (!plan.options.resume) requireFreeSpace(plan.folder, plan.totalBytes());
    return preview;
}

void ExportDialog::replan() {
    export_->setEnabled(false);
    try {
        const ExportOptions options = form_->options();
        command_->setPlainText(toQt(commandLineFor(checkpoint_->location.path, open_, options)));
        planner_.run(
            [checkpoint = checkpoint_, options](Job& job) { return previewOf(checkpoint, options, job); },
            [this](Preview preview) { showPreview(std::move(preview)); });
    } catch (const UsageError& error) {
        planner_.abandon();
        command_->clear();
        showFault(toQt(error.what()));
    }
}

void ExportDialog::showPreview(Preview preview) {
    names_->reset([] { return 0; });
    files_->reset([&] { return (preview_ = std::move(preview)).files.size(); });
    names_->reset([this] { return preview_.names.size(); });
    export_->setEnabled(preview_.plan != nullptr);
    notice_->hide();
    total_->clear();
    if (!preview_.plan) return;

    const ExportPlan& plan = *preview_.plan;
    total_->setText(tr("%1 in %2, %3")
                        .arg(toQt(plural(plan.tensorCount(), "tensor")),
                             toQt(plural(std::ssize(preview_.files), "file")),
                             toQt(formatBytes(plan.totalBytes()))));
    QStringList warnings;
    QStringList notes;
    if (!preview_.replaced.empty())
        warnings << tr("This replaces %1.").arg(toQt(listNames(preview_.replaced, 3)));
    for (const Finding& finding : plan.findings)
        (finding.severity == Severity::Note ? notes : warnings) << toQt(finding.message);
    for (const Finding& finding : checkpoint_->findings) {
        if (finding.code == "16-bit-only" ||
            (finding.code.ends_with("not-saved") && plan.options.lora == LoraMode::None))
            warnings << toQt(finding.message);
    }
    if (!warnings.empty()) {
        notice_->present(Notice::Tone::Warning, tr("Before you export"), (warnings + notes).join('\n'));
    } else if (!notes.empty()) {
        notice_->present(Notice::Tone::Note, tr("Good to know"), notes.join('\n'));
    }
}

void ExportDialog::showFault(const QString& fault) {
    showPreview({});
    notice_->present(Notice::Tone::Error, tr("Cannot export"), fault);
}

void ExportDialog::confirm() {
    const auto start = [this] {
        emit exportWanted(preview_.plan);
        accept();
    };
    if (preview_.replaced.empty()) return start();
    auto* question =
        new QMessageBox(QMessageBox::Warning, tr("Replace the earlier export?"),
                        tr("%1 already holds %2.\n\nThey are removed only once the new export is complete.")
                            .arg(fromPath(preview_.plan->folder), toQt(listNames(preview_.replaced))),
                        QMessageBox::Cancel, this);
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    QPushButton* replace = question->addButton(tr("Replace"), QMessageBox::DestructiveRole);
    replace->setObjectName("replace");
    connect(replace, &QPushButton::clicked, this, [this, start] {
        preview_.plan->options.overwrite = true;
        start();
    });
    question->open();
}

}  // namespace lens::ui
