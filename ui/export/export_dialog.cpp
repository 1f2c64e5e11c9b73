#include "ui/export/export_dialog.h"

#include <QApplication>
#include <QClipboard>
#include <QDialogButtonBox>
#include <QFontDatabase>
#include <QMessageBox>
#include <QScreen>
#include <QScrollArea>

#include "core/base/error.h"
#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/strings.h"
#include "ui/export/command_line.h"

namespace lens::ui {

ExportDialog::ExportDialog(OpenCheckpointPtr checkpoint, std::vector<std::string> selection,
                           const QString& destination, QWidget* parent)
    : QDialog(parent),
      checkpoint_(std::move(checkpoint)),
      form_(new ExportForm(checkpoint_->info(), std::move(selection), destination)) {
    setWindowTitle(tr("Export %1").arg(toQt(checkpoint_->info().location.title())));
    purpose_->setObjectName("purpose");
    notice_->setObjectName("planNotice");
    export_->setObjectName("startExport");
    command_->setObjectName("command");
    command_->setReadOnly(true);
    command_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    command_->setFixedHeight(fontMetrics().height() * 4);

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    buttons->addButton(export_, QDialogButtonBox::AcceptRole);
    const QPushButton* copy = buttons->addButton(tr("Copy the command"), QDialogButtonBox::ResetRole);
    for (QPushButton* button : buttons->findChildren<QPushButton*>()) {
        button->setAutoDefault(false);
        button->setIcon({});
    }

    auto* scroller = new QScrollArea;  // with every option unfolded, the form is taller than a small screen
    scroller->setWidget(form_);
    scroller->setWidgetResizable(true);
    scroller->setFrameShape(QFrame::NoFrame);
    scroller->setFocusPolicy(Qt::NoFocus);
    auto* middle = new QHBoxLayout;
    middle->setSpacing(10);
    middle->addWidget(scroller, 1);
    middle->addWidget(pane_, 1);

    auto* layout = new QVBoxLayout(this);
    layout->addWidget(purpose_);
    layout->addSpacing(4);
    layout->addLayout(middle, 1);
    layout->addWidget(notice_);
    layout->addWidget(plainLabel(LabelStyle::Muted, tr("The same on the command line")));
    layout->addWidget(command_);
    layout->addWidget(buttons);
    export_->setDefault(true);
    constexpr QSize kRoomForTheFrame(6, 40);
    resize(QSize(1100, 640).boundedTo(screen()->availableSize() - kRoomForTheFrame));

    connect(form_, &ExportForm::changed, this, &ExportDialog::askForPreview);
    connect(&previewer_, &JobRunner::failed, this, &ExportDialog::showFault);
    connect(copy, &QPushButton::clicked, this,
            [this] { QApplication::clipboard()->setText(command_->toPlainText()); });
    connect(buttons, &QDialogButtonBox::accepted, this, &ExportDialog::confirm);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    askForPreview();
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
        return ArrangedPreview::of(checkpoint->service().previewExport(checkpoint->id(), options, job));
    };
    previewer_.run(ask, [this](ArrangedPreview arranged) { showPreview(std::move(arranged)); });
}

void ExportDialog::showPreview(ArrangedPreview arranged) {
    if (arranged.preview.obstacle) return showFault(*arranged.preview.obstacle);
    purpose_->setText(toQt(arranged.preview.contents.purpose));
    pane_->showPreview(std::move(arranged));
    showFindings();
    export_->setEnabled(true);
}

void ExportDialog::showFindings() {
    constexpr qsizetype kMostShown = 6;  // a damaged run may have one for each rank
    const ExportPreview& preview = pane_->preview();
    QStringList warnings;
    QStringList notes;
    if (!preview.replaced.empty())
        warnings << tr("This replaces %1.").arg(toQt(listNames(preview.replaced, 3)));
    for (const Finding& finding : preview.findings) {
        QStringList& list = finding.severity == Severity::Note ? notes : warnings;
        // The Model box is in plain sight.
        list << messageWithControls(finding, {Remedy::ChooseModel}).replace('\n', ' ');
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
    pane_->showPreview({});
    purpose_->setText(tr("Nothing can be written yet"));

    std::vector<ExportForm::Shortcut> shortcuts;
    std::vector<Remedy> unsaid{Remedy::ChooseModel};  // a button, unless there is only one model
    for (const Remedy remedy : fault.remedies) {
        if (const auto shortcut = form_->shortcutTo(remedy)) {
            shortcuts.push_back(*shortcut);
            unsaid.push_back(remedy);
        }
    }
    // What the user has yet to answer is no error of theirs.
    const QString question = shortcuts.empty() ? QString() : shortcuts.front().question;
    notice_->present(question.isEmpty() ? Notice::Tone::Error : Notice::Tone::Warning,
                     question.isEmpty() ? tr("Cannot export") : question, messageWithControls(fault, unsaid));
    for (const ExportForm::Shortcut& shortcut : shortcuts)
        notice_->addButton(shortcut.title, shortcut.follow)->setAutoDefault(false);
}

void ExportDialog::confirm() {
    const auto start = [this] {
        emit exportWanted(checkpoint_, options_);
        accept();
    };
    const ExportPreview& preview = pane_->preview();
    if (preview.replaced.empty()) return start();
    auto* question =
        new QMessageBox(QMessageBox::Warning, tr("Replace the earlier export?"),
                        tr("%1 already holds %2.\n\nThey are removed only once the new export is complete.")
                            .arg(fromPath(preview.contents.folder), toQt(listNames(preview.replaced))),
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
