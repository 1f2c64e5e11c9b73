#include "core/export/preview.h"

#include "core/base/error.h"
#include "core/export/destination.h"
#include "core/export/staging.h"

namespace lens {

Findings findingsBeforeExport(const ExportPlan& plan) {
    const bool needsNoFrozen = plan.inputs.base || plan.options.lora == LoraMode::Adapter;
    Findings findings;
    for (const Checkpoint* checkpoint : plan.inputs.checkpoints()) {
        for (const Finding& finding : checkpoint->findings) {
            if (finding.code == Code::FrozenNotSaved && needsNoFrozen &&
                checkpoint == plan.inputs.checkpoint.get())
                continue;
            findings.push_back(finding.severity == Severity::Error ? finding.asWarning() : finding);
            std::erase(findings.back().remedies, Remedy::AllowDamage);  // it is allowed, or not in the way
        }
    }
    append(findings, plan.findings);
    return findings;
}

ExportPreview previewOf(const ExportPlan& plan) {
    ExportPreview preview{.contents = plan.contents(), .findings = findingsBeforeExport(plan)};
    preview.names.reserve(preview.contents.tensorCount);
    for (int file = 0; file < std::ssize(plan.shards); ++file) {
        for (const auto& [item, aliases] : plan.shards[file].entries) {
            const bool isTheRuns = plan.inputs.checkpoint->tensors.find(item.origin->name) == item.origin;
            preview.names.push_back(
                {.name = item.name,
                 .shape = item.source->shape(),
                 .dtype = item.dtype(),
                 .file = file,
                 .savedName = isTheRuns && item.origin->name != item.name ? item.origin->name : ""});
            for (const std::string& alias : aliases) {
                preview.names.push_back({alias, item.source->shape(), item.dtype(), file, /*isAlias=*/true});
            }
        }
    }
    try {
        const Replacement replacement = planReplacement(plan);
        preview.replaced = replacement.replaced;
        append(preview.findings, replacement.warnings);
        requireFreeSpace(plan.target.folder, preview.contents.totalBytes() - Staging::bytesLeftBehind(plan));
    } catch (const Error& error) {
        preview.obstacle = error.finding();
    }
    return preview;
}

}  // namespace lens
