#include "ui/export/export_bar.h"

#include <QApplication>
#include <QClipboard>
#include <QDesktopServices>
#include <QUrl>

#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/report.h"
#include "ui/bridge/strings.h"

namespace lens::ui {

ExportBar::ExportBar() {
    progress_->setObjectName("exportProgress");
    route_->setObjectName("exportRoute");
    outcome_->setObjectName("exportOutcome");
    outcome_->limitToLines(5);
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->setSpacing(2);
    layout->addWidget(route_);
    layout->addWidget(progress_);
    layout->addWidget(outcome_);
    hide();

    connect(&exporter_, &JobRunner::progressed, this,
            [this](const Progress& progress) { fractionDone_ = progress.fraction(); });
    connect(this, &ExportBar::ended, route_, &QWidget::hide);
    connect(&exporter_, &JobRunner::failed, this, [this](const Finding& fault) {
        showEnd(Notice::Tone::Error, tr("The export failed. Nothing was replaced."),
                messageWithControls(fault));
    });
    connect(&exporter_, &JobRunner::cancelled, this, [this] {
        showEnd(Notice::Tone::Note, tr("The export was cancelled. Nothing was replaced."), {});
    });
}

void ExportBar::start(const OpenCheckpointPtr& checkpoint, const ExportOptions& options,
                      const Findings& discoveries) {
    options_ = options;
    fractionDone_ = 0;
    const Location& source = checkpoint->info().location;
    const QString steps = options.averagedWith.empty()
                              ? toQt(source.stepName())
                              : tr("the mean of %1 steps").arg(options.averagedWith.size() + 1);
    route_->setText(
        tr("From %1 / %2 to %3").arg(toQt(source.runName()), steps, fromPath(options.destination)));
    route_->show();
    outcome_->hide();
    progress_->begin(tr("Preparing"));
    show();
    const auto work = [checkpoint, options](Job& job) {
        return checkpoint->service().runExport(checkpoint->id(), options, job, {});
    };
    exporter_.run(work, [this, id = checkpoint->id(), discoveries](const ExportReport& report) {
        showReport(report, discoveries);
        emit exported(id, report);
        emit ended();
    });
    emit started();
}

QString ExportBar::costOfStopping() const {
    const QString state =
        tr("The export to %1 is %2 % done.")
            .arg(fromPath(options_.destination), QString::number(qRound(100 * fractionDone_)));
    const QString cost =
        options_.resume ? tr("Its finished shards are kept for the next try.") : tr("That work is lost.");
    return tr("%1 %2 What the destination held before stays as it is.").arg(state, cost);
}

void ExportBar::showReport(const ExportReport& report, const Findings& discoveries) {
    const ExportContents& contents = report.contents;
    const Findings& findings = report.result.findings;
    std::vector<std::string> files(contents.files.size());
    std::ranges::transform(contents.files, files.begin(), &ExportContents::File::name);
    QStringList lines{toQt(contents.purpose) + '.', fromPath(contents.folder) + ": " + toQt(listNames(files)),
                      toQt(describeProofs(report.result.proofs))};
    if (!discoveries.empty()) lines.prepend(mentionOf(discoveries));
    for (const Finding& finding : findings)
        lines << messageWithControls(finding) + ' ' + toQt(listNames(finding.tensors));
    if (!contents.loadingCode.empty()) lines << toQt(contents.loadingCode);

    const QString headline =
        tr("Exported %1 as %2: %3 in %4%5")
            .arg(toQt(plural(contents.tensorCount, "tensor")), toQt(nameOf(contents.dtype)),
                 toQt(formatBytes(contents.totalBytes())), toQt(formatDuration(report.result.seconds)),
                 areVerified(report.result.proofs) ? tr(", verified") : QString());
    const bool hasWarnings =
        countOf(findings, Severity::Warning) > 0 || anyFailed(report.result.proofs) || !discoveries.empty();
    progress_->finish();
    outcome_->present(hasWarnings ? Notice::Tone::Warning : Notice::Tone::Good, headline, lines.join('\n'));
    outcome_->addButton(tr("Show in folder"), [folder = contents.folder] {
        QDesktopServices::openUrl(QUrl::fromLocalFile(fromPath(folder)));
    });
    if (!contents.loadingCode.empty()) {
        outcome_->addButton(tr("Copy the Python"), [code = toQt(contents.loadingCode)] {
            QApplication::clipboard()->setText(code);
        });
    }
    outcome_->addButton(tr("Dismiss"), [this] { hide(); });
}

void ExportBar::showEnd(Notice::Tone tone, const QString& headline, const QString& message) {
    outcome_->present(tone, headline, message);
    outcome_->addButton(tr("Dismiss"), [this] { hide(); });
    emit ended();
}

}  // namespace lens::ui
