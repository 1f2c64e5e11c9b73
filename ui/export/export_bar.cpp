#include "ui/export/export_bar.h"

#include <QApplication>
#include <QClipboard>

#include "core/base/text.h"
#include "ui/bridge/remedies.h"
#include "ui/bridge/report.h"
#include "ui/bridge/strings.h"
#include "ui/export/show_folder.h"

namespace lens::ui {
namespace {

/// A line of code stays alone on its line.
QString namesAfter(const Finding& finding) {
    if (finding.tensors.empty()) return {};
    return (finding.details.empty() ? ' ' : '\n') + toQt(listNames(finding.tensors));
}

}  // namespace

ExportBar::ExportBar() {
    progress_->setObjectName("exportProgress");
    route_->setObjectName("exportRoute");
    outcome_->setObjectName("exportOutcome");
    outcome_->limitToLines(8);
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
    connect(&exporter_, &JobRunner::failed, this, &ExportBar::showFailure);
    connect(&exporter_, &JobRunner::cancelled, this, [this] {
        outcome_->present(Notice::Tone::Note, tr("The export was cancelled. Nothing was replaced."));
        addDismissButton();
        emit ended();
    });
}

void ExportBar::start(const OpenCheckpointPtr& checkpoint, const ExportOptions& options,
                      const Findings& discoveries) {
    const Location& location = checkpoint->info().location;
    const QString steps = options.averagedWith.empty()
                              ? toQt(location.stepName())
                              : tr("the mean of %1 steps").arg(options.averagedWith.size() + 1);
    route_->setText(
        tr("From %1 / %2 to %3").arg(toQt(location.runName()), steps, fromPath(options.destination)));
    service_ = checkpoint->sharedService();
    source_ = {location.path, checkpoint->info().openedWith};
    options_ = options;
    discoveries_ = discoveries;
    wasBegunEarlier_ = false;
    run([checkpoint,
         options](Job& job) { return checkpoint->service().runExport(checkpoint->id(), options, job, {}); },
        checkpoint->id());
}

void ExportBar::follow(const RouterPtr& router, const RemoteExport& unseen) {
    route_->setText(
        tr("Begun earlier: from %1 to %2").arg(toQt(unseen.title), fromPath(unseen.options.destination)));
    service_ = router;
    source_ = unseen.source;
    options_ = unseen.options;
    discoveries_.clear();
    wasBegunEarlier_ = true;
    run([router, unseen](Job& job) { return router->followExport(unseen, job); });
}

/// The checkpoint was open over the connection that was lost.
void ExportBar::resume() {
    run([service = service_, source = source_, options = options_](Job& job) {
        const OpenCheckpointPtr checkpoint = OpenCheckpoint::open(service, source.path, source.options, job);
        return service->runExport(checkpoint->id(), options, job, {});
    });
    emit reconnectWanted(source_);
}

void ExportBar::run(std::function<ExportReport(Job&)> work, std::optional<CheckpointId> checkpoint) {
    fractionDone_ = 0;
    isOutOfSight_ = false;
    route_->show();
    outcome_->hide();
    progress_->begin(tr("Preparing"));
    show();
    exporter_.run(std::move(work), [this, checkpoint](const ExportReport& report) {
        showReport(report);
        if (checkpoint) emit exported(*checkpoint, report);
        emit ended();
    });
    emit started();
}

bool ExportBar::outlivesWindow() const {
    return isExporting() && isRemote(options_.destination);
}

QString ExportBar::costOfStopping() const {
    const QString state =
        tr("The export to %1 is %2 % done.")
            .arg(fromPath(options_.destination), QString::number(qRound(100 * fractionDone_)));
    const QString cost =
        options_.resume ? tr("Its finished shards are kept for the next try.") : tr("That work is lost.");
    return tr("%1 %2 What the destination held before stays as it is.").arg(state, cost);
}

void ExportBar::showReport(const ExportReport& report) {
    const ExportContents& contents = report.contents;
    Findings findings = report.result.findings;
    append(findings, contents.caveats);
    std::vector<std::string> files(contents.files.size());
    std::ranges::transform(contents.files, files.begin(), &ExportContents::File::name);
    QStringList lines{toQt(contents.purpose) + '.', fromPath(contents.folder) + ": " + toQt(listNames(files)),
                      toQt(describeProofs(report.result.proofs))};
    if (!contents.configLine.empty())
        lines = {tr("Add this to DeepSpeed's config: %1").arg(toQt(contents.configLine)),
                 fromPath(contents.folder), lines.back()};
    if (wasBegunEarlier_) lines.prepend(route_->text());
    if (!discoveries_.empty()) lines.prepend(mentionOf(discoveries_));
    for (const Finding& finding : findings) lines << messageWithControls(finding) + namesAfter(finding);
    if (!contents.loadingCode.empty()) lines << toQt(contents.loadingCode);

    const QString headline = tr("Exported %1: %2 in %3%4")
                                 .arg(toQt(contents.summary()), toQt(formatBytes(contents.totalBytes())),
                                      toQt(formatDuration(report.result.seconds)),
                                      areVerified(report.result.proofs) ? tr(", verified") : QString());
    const bool hasWarnings =
        countOf(findings, Severity::Warning) > 0 || anyFailed(report.result.proofs) || !discoveries_.empty();
    progress_->finish();
    outcome_->present(hasWarnings ? Notice::Tone::Warning : Notice::Tone::Good, headline, lines.join('\n'));
    outcome_->addButton(isRemote(contents.folder) ? tr("Copy its path") : tr("Show in folder"),
                        [folder = contents.folder] { showOrCopyFolder(folder); });
    addCopyButton(tr("Copy the config line"), contents.configLine);
    addCopyButton(tr("Copy the Python"), contents.loadingCode);
    addDismissButton();
}

void ExportBar::showFailure(const Finding& fault) {
    const QString message = messageWithControls(fault, {Remedy::Reconnect});
    isOutOfSight_ = fault.code == Code::ExportGoesOn;
    if (isOutOfSight_) {
        outcome_->present(Notice::Tone::Warning, tr("The export is out of sight, and may not be finished."),
                          message);
        outcome_->addButton(tr("Find it again"), [this] { emit reconnectWanted(source_); });
    } else if (fault.code == Code::NoConnection && !isRemote(options_.destination)) {
        outcome_->present(Notice::Tone::Warning, tr("The export is interrupted. Nothing was replaced."),
                          message);
        outcome_->addButton(tr("Resume"), [this] { resume(); });
    } else if (fault.code == Code::ExportVanished) {
        outcome_->present(Notice::Tone::Error, tr("Do not count on this export."), message);
    } else {
        outcome_->present(Notice::Tone::Error, tr("The export failed. Nothing was replaced."), message);
    }
    addDismissButton();
    emit ended();
}

void ExportBar::showNotFound() {
    isOutOfSight_ = false;
    outcome_->present(Notice::Tone::Warning, tr("The export was not found again."),
                      tr("Another window has shown how it ended, or the host could keep no record of it. "
                         "Look at %1, or export "
                         "again, before you delete anything.")
                          .arg(fromPath(options_.destination)));
    addDismissButton();
}

void ExportBar::addCopyButton(const QString& title, const std::string& text) {
    if (!text.empty())
        outcome_->addButton(title, [copied = toQt(text)] { QApplication::clipboard()->setText(copied); });
}

void ExportBar::addDismissButton() {
    outcome_->addButton(tr("Dismiss"), [this] {
        hide();
        emit dismissed();
    });
}

}  // namespace lens::ui
