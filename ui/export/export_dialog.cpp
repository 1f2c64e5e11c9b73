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
#include "ui/bridge/strings.h"
#include "ui/export/command_line.h"

namespace lens::ui {

ExportDialog::ExportDialog(OpenCheckpointPtr checkpoint, std::vector<std::string> selection,
                           const QString& destination, QWidget* parent)
    : QDialog(parent),
      checkpoint_(std::move(checkpoint)),
      form_(new ExportForm(checkpoint_->info(), std::move(selection), destination)),
      notice_(new PlanNotice(*form_)) {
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
    notice_->showFindings(pane_->preview());
    export_->setEnabled(true);
}

void ExportDialog::showFault(const Finding& fault) {
    pane_->showPreview({});
    purpose_->setText(tr("Nothing can be written yet"));
    notice_->showFault(fault);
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
