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
#include "ui/widgets/identity.h"

namespace lens::ui {

ExportDialog::ExportDialog(ExportRequest request, QWidget* parent)
    : QDialog(parent),
      request_(std::move(request)),
      form_(new ExportForm(request_)),
      notice_(new PlanNotice(*form_)) {
    const Location& location = request_.checkpoint->info().location;
    setWindowTitle(tr("Export %1 / %2").arg(toQt(location.runName()), toQt(location.stepName())));
    notice_->limitToLines(6);
    purpose_->setObjectName("purpose");
    notice_->setObjectName("planNotice");
    export_->setObjectName("startExport");
    identify(command_, "command", tr("The same on the command line"));
    command_->setTabChangesFocus(true);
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
    resize(QSize(1100, 700).boundedTo(screen()->availableSize() - kRoomForTheFrame));

    connect(form_, &ExportForm::changed, this, &ExportDialog::askForPreview);
    connect(&previewer_, &JobRunner::failed, this, [this](const Finding& fault) {
        form_->showSizes({});
        showFault(fault);
    });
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
    showCommand(/*replaces=*/false);
    const auto ask = [checkpoint = request_.checkpoint, options = options_](Job& job) {
        return ArrangedPreview::of(checkpoint->service().previewExport(checkpoint->id(), options, job));
    };
    previewer_.run(ask, [this](ArrangedPreview arranged) { showPreview(std::move(arranged)); });
}

void ExportDialog::showCommand(bool replaces) {
    constexpr size_t kLongestCommand = 100'000;
    const CheckpointInfo& info = request_.checkpoint->info();
    ExportOptions options = options_;
    options.overwrite = replaces;
    const std::string command =
        commandLineFor(info.location.path, info.openedWith, options, request_.program);
    command_->setPlaceholderText(command.size() > kLongestCommand
                                     ? tr("The selection has too many names for one command.")
                                     : QString());
    command_->setPlainText(command.size() > kLongestCommand ? QString() : toQt(command));
}

void ExportDialog::setDiscoveries(Findings discoveries) {
    request_.discoveries = std::move(discoveries);
    if (export_->isEnabled()) notice_->showFindings(pane_->preview(), request_.discoveries);
}

void ExportDialog::showPreview(ArrangedPreview arranged) {
    form_->showSizes(arranged.preview.bytesAs);
    if (arranged.preview.obstacle) return showFault(*arranged.preview.obstacle);
    purpose_->setText(toQt(arranged.preview.contents.purpose));
    pane_->showPreview(std::move(arranged));
    notice_->showFindings(pane_->preview(), request_.discoveries);
    showCommand(!pane_->preview().replaced.empty());
    export_->setEnabled(true);
}

void ExportDialog::showFault(const Finding& fault) {
    pane_->showPreview({});
    purpose_->setText(tr("Nothing can be written yet"));
    notice_->showFault(fault);
}

void ExportDialog::confirm() {
    const auto start = [this] {
        emit exportWanted(options_);
        accept();
    };
    const ExportPreview& preview = pane_->preview();
    if (preview.replaced.empty()) return start();
    const QString earlier = preview.replacedExport.empty() ? tr("files") : toQt(preview.replacedExport);
    const QString text =
        tr("%1 already holds %2.\n\nYou would lose %3: %4.\nIn their place you get %5 as %6, %7.\n\n"
           "They are removed only once the new export is complete.")
            .arg(fromPath(preview.contents.folder), earlier, toQt(formatBytes(preview.replacedBytes)),
                 toQt(listNames(preview.replaced)), toQt(plural(preview.contents.tensorCount, "tensor")),
                 toQt(nameOf(preview.contents.dtype)), toQt(formatBytes(preview.contents.totalBytes())));
    auto* question = new QMessageBox(QMessageBox::Warning, tr("Replace the earlier export?"), text,
                                     QMessageBox::NoButton, this);
    question->setDefaultButton(question->addButton(tr("Keep them"), QMessageBox::RejectRole));
    question->setTextFormat(Qt::PlainText);
    question->setAttribute(Qt::WA_DeleteOnClose);
    QPushButton* replace = question->addButton(tr("Replace"), QMessageBox::DestructiveRole);
    replace->setAutoDefault(false);
    replace->setObjectName("replace");
    connect(replace, &QPushButton::clicked, this, [this, start] {
        options_.overwrite = true;
        start();
    });
    question->open();
}

}  // namespace lens::ui
