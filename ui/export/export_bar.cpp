#include "ui/export/export_bar.h"

#include <QApplication>
#include <QClipboard>
#include <QDesktopServices>
#include <QUrl>

#include "core/analysis/shared_weights.h"
#include "core/base/text.h"
#include "ui/bridge/strings.h"

namespace lens::ui {
namespace {

/// Asks the written files, not the plan.
ExportBar::TieFates examineTies(const ExportPlan& plan, Job& job) {
    ExportBar::TieFates fates;
    if (plan.checkpoint->ties.empty()) return fates;
    const CheckpointPtr written = openCheckpoint(plan.folder / plan.entryFile, {}, job);
    const auto finalName = [&](const std::string& name) {
        return plan.finalNames.contains(name) ? plan.finalNames.at(name) : name;
    };
    for (const Tie& tie : plan.checkpoint->ties)
        fates[tie.alias] = describeTieInExport(*written, finalName(tie.alias), finalName(tie.owner), job);
    return fates;
}

}  // namespace

ExportBar::ExportBar() {
    progress_->setObjectName("exportProgress");
    outcome_->setObjectName("exportOutcome");
    auto* layout = new QVBoxLayout(this);
    layout->setContentsMargins(0, 0, 0, 0);
    layout->addWidget(progress_);
    layout->addWidget(outcome_);
    hide();

    connect(&exporter_, &JobRunner::failed, this, [this](const QString& fault) {
        showEnd(Notice::Tone::Error, tr("The export failed. Nothing was replaced."), fault);
    });
    connect(&exporter_, &JobRunner::cancelled, this, [this] {
        showEnd(Notice::Tone::Note, tr("The export was cancelled. Nothing was replaced."), {});
    });
}

void ExportBar::start(const ExportPlanPtr& plan) {
    examiner_.abandon();
    outcome_->hide();
    progress_->begin(tr("Preparing"));
    show();
    exporter_.run([plan](Job& job) { return runExport(*plan, job); },
                  [this, plan](const ExportResult& result) { showResult(plan, result); });
    emit started();
}

void ExportBar::showResult(const ExportPlanPtr& plan, const ExportResult& result) {
    std::vector<std::string> files;
    for (const ExportPlan::File& file : plan->files()) files.push_back(file.name);
    QStringList lines{fromPath(plan->folder) + ": " + toQt(listNames(files))};
    for (const Finding& finding : result.findings)
        lines << toQt(finding.message + ' ' + listNames(finding.tensors));
    if (!plan->loadingCode.empty()) lines << toQt(plan->loadingCode);

    progress_->hide();
    outcome_->present(
        countOf(result.findings, Severity::Warning) > 0 ? Notice::Tone::Warning : Notice::Tone::Good,
        tr("Exported %1 as %2: %3 in %4%5")
            .arg(toQt(plural(plan->tensorCount(), "tensor")), toQt(nameOf(plan->options.dtype)),
                 toQt(formatBytes(plan->totalBytes())), toQt(formatDuration(result.seconds)),
                 plan->options.verify ? tr(", verified") : QString()),
        lines.join('\n'));
    outcome_->addButton(tr("Show in folder"), [folder = plan->folder] {
        QDesktopServices::openUrl(QUrl::fromLocalFile(fromPath(folder)));
    });
    if (!plan->loadingCode.empty())
        outcome_->addButton(tr("Copy the Python"),
                            [code = toQt(plan->loadingCode)] { QApplication::clipboard()->setText(code); });
    outcome_->addButton(tr("Dismiss"), [this] { hide(); });
    examiner_.run([plan](Job& job) { return examineTies(*plan, job); },
                  [this, plan](const TieFates& fates) { emit tiesExamined(plan->checkpoint, fates); });
    emit ended();
}

void ExportBar::showEnd(Notice::Tone tone, const QString& headline, const QString& message) {
    outcome_->present(tone, headline, message);
    outcome_->addButton(tr("Dismiss"), [this] { hide(); });
    emit ended();
}

}  // namespace lens::ui
