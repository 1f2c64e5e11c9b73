#include "ui/export/export_dialog.h"

#include <QApplication>
#include <QClipboard>
#include <QDialogButtonBox>
#include <QFontDatabase>
#include <QScreen>
#include <QScrollArea>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/service/formats.h"
#include "core/values/step_choice.h"
#include "ui/bridge/strings.h"
#include "ui/export/export_form.h"
#include "ui/export/replace_question.h"
#include "ui/export/universal_form.h"
#include "ui/widgets/identity.h"

namespace lens::ui {
namespace {

/// The queue asks about what each step would replace, when it comes to it.
void describeAsOneOfSteps(ExportPreview& preview, const ExportRequest& request) {
    const auto steps = std::ssize(request.ticked.steps);
    preview.replaced.clear();
    if (steps > 1) preview.contents.purpose += fmt::format("; each of {} steps", steps);
    const std::string message =
        fmt::format("The preview is of {}; all of it takes about {}. A step whose export is there already is "
                    "skipped, and no other export is replaced without asking.",
                    request.shownStep().name, formatBytes(steps * preview.contents.totalBytes()));
    preview.findings.emplace_back(Code::ChoseSave, message);
    if (preview.contents.files.back().name != kReceiptFile)
        preview.findings.back().details.emplace_back(
            "Single files get no receipt, so the table of steps will not list them.");
}

OptionsForm* formFor(const ExportRequest& request) {
    if (request.isUniversal) return new UniversalForm(request);
    return new ExportForm(request);
}

QString titleOfDialog(const ExportRequest& request) {
    const Location& location = request.checkpoint->info().location;
    const QString step = toQt(location.runName()) + " / " + toQt(location.stepName());
    const TickedSteps& ticked = request.ticked;
    if (request.isUniversal) return ExportDialog::tr("Resume %1 on another number of GPUs").arg(step);
    if (ticked.steps.empty()) return ExportDialog::tr("Export %1").arg(step);
    return ExportDialog::tr("Export %1 of %2")
        .arg(toQt(plural(std::ssize(ticked.steps), "step")), fromPath(ticked.run.folder.filename()));
}

}  // namespace

ExportDialog::ExportDialog(ExportRequest request, QWidget* parent)
    : QDialog(parent),
      request_(std::move(request)),
      form_(formFor(request_)),
      notice_(new PlanNotice(*form_)) {
    setWindowTitle(titleOfDialog(request_));
    notice_->limitToLines(request_.isUniversal ? 10 : 6);  // that form leaves more room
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
    buttons->addButton(copyPython_, QDialogButtonBox::ResetRole);
    copyPython_->setObjectName("copyExportAsPython");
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

    connect(form_, &OptionsForm::changed, this, &ExportDialog::askForPreview);
    connect(&previewer_, &JobRunner::failed, this, [this](const Finding& fault) {
        form_->showSizes({});
        showFault(fault);
    });
    connect(copy, &QPushButton::clicked, this,
            [this] { QApplication::clipboard()->setText(command_->toPlainText()); });
    connect(copyPython_, &QPushButton::clicked, this,
            [this] { QApplication::clipboard()->setText(toQt(pythonFor(call_))); });
    connect(buttons, &QDialogButtonBox::accepted, this, &ExportDialog::confirm);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    askForPreview();
}

ExportOptions ExportDialog::optionsOfCheckpoint() const {
    const std::vector<RunStep>& steps = request_.ticked.steps;
    if (form_->exportsEach()) {
        requireFolderForSteps(options_.destination);
        return optionsForStep(options_, request_.shownStep());
    }
    if (form_->averages() && &request_.shownStep() != &steps.back())
        throw Error(Code::CannotAverage, "{} is damaged. Leave it out of the mean.", steps.back().name);
    return optionsForMean(options_, steps);
}

void ExportDialog::askForPreview() {
    export_->setEnabled(false);
    ExportOptions options;
    try {
        options_ = form_->options();
        options = optionsOfCheckpoint();
    } catch (const Error& error) {
        previewer_.abandon();
        command_->clear();
        copyPython_->setEnabled(false);
        return showFault(error.finding());
    }
    showCommand(/*replaces=*/false);
    const auto ask = [checkpoint = request_.checkpoint, options](Job& job) {
        return ArrangedPreview::of(checkpoint->service().previewExport(checkpoint->id(), options, job));
    };
    previewer_.run(ask, [this](ArrangedPreview arranged) { showPreview(std::move(arranged)); });
}

void ExportDialog::showCommand(bool replaces) {
    constexpr size_t kLongestCommand = 100'000;
    call_ = ExportCall::of(request_, options_, form_->averages());
    call_.options.overwrite = replaces;
    copyPython_->setEnabled(true);
    const std::string command = commandLineFor(call_, request_.program);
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
    if (form_->exportsEach()) describeAsOneOfSteps(arranged.preview, request_);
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
        if (form_->exportsEach()) {
            emit queueWanted(options_);
        } else {
            emit exportWanted(optionsOfCheckpoint());
        }
        accept();
    };
    const ExportPreview& preview = pane_->preview();
    if (preview.replaced.empty()) return start();
    const QString earlier = preview.replacedExport.empty() ? tr("files") : toQt(preview.replacedExport);
    const QString text =
        tr("%1 already holds %2.\n\nYou would lose %3: %4.\nIn their place you get %5, %6.\n\n"
           "They are removed only once the new export is complete.")
            .arg(fromPath(preview.contents.folder), earlier, toQt(formatBytes(preview.replacedBytes)),
                 toQt(listNames(preview.replaced)), toQt(preview.contents.summary()),
                 toQt(formatBytes(preview.contents.totalBytes())));
    askToReplaceExport(this, text, [this, start] {
        options_.overwrite = true;
        start();
    });
}

}  // namespace lens::ui
