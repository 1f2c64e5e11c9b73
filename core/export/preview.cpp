#include "core/export/preview.h"

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/destination.h"
#include "core/export/staging.h"
#include "core/formats/receipt.h"
#include "core/model/fp8_weights.h"
#include "core/transform/quantize.h"

namespace lens {
namespace {

bool canBeFp8(const ExportPlan& plan, const std::vector<const Item*>& items, Scaling scaling) {
    if (!plan.options.modelFolder || plan.options.lora == LoraMode::Adapter) return false;
    try {
        requireQuantizable(plan.inputs.model, items, scaling);
        return true;
    } catch (const Error&) {
        return false;
    }
}

std::map<Precision, int64_t> bytesByPrecision(const ExportPlan& plan, int64_t plannedBytes) {
    std::vector<const Item*> items;
    int64_t fixedBytes = plannedBytes;
    for (const Shard& shard : plan.shards) {
        for (const ShardEntry& entry : shard.entries) {
            if (!entry.item.isScales) items.push_back(&entry.item);
            fixedBytes -= entry.bytes();
        }
    }

    std::map<Precision, int64_t> sizes;
    for (const Precision precision : kPrecisions) {
        if (precision.isFp8() && !canBeFp8(plan, items, precision.scaling)) continue;
        int64_t& bytes = sizes[precision] = fixedBytes;
        for (const Item* item : items) {
            const bool isCodes = plan.options.precision().isFp8() && item->dtype() == DType::F8E4M3;
            const bool follows = isCodes || (item->dtype() == plan.options.dtype && !item->origin->quantized);
            bytes += precision.isFp8() && becomesFp8(*plan.inputs.model.architecture, *item)
                         ? bytesInFp8(item->source->shape(), precision.scaling)
                         : item->source->count() * sizeOf(follows ? precision.dtype : item->dtype());
        }
    }
    return sizes;
}

/// Scales, and a universal checkpoint's moments, only go with the tensor that they are named after.
bool isRenamed(const ExportPlan& plan, const Item& item) {
    const bool isTheRuns = plan.inputs.checkpoint->tensors.find(item.origin->name) == item.origin;
    return isTheRuns && item.origin->name != item.name && !item.isScales && !plan.options.isUniversal();
}

void describeReplaced(const fs::path& folder, ExportPreview& preview) {
    for (const std::string& name : preview.replaced)
        preview.replacedBytes += FileIdentity::of(folder / name).value_or(FileIdentity()).bytes;
    for (const Receipt& receipt : usableReceiptsIn(folder)) {
        if (std::ranges::none_of(preview.replaced, [&receipt](const std::string& name) {
                return receipt.find(name) != nullptr;
            }))
            continue;
        const Json& step = member(receipt.source, "step");
        const Json& dtype = member(receipt.options, "dtype");
        preview.replacedExport = "an export";
        const size_t averagedWith = member(receipt.source, "averaged_with").size();
        if (averagedWith > 0) preview.replacedExport = fmt::format("the mean of {} steps", averagedWith + 1);
        if (step.is_number_integer())
            preview.replacedExport +=
                (averagedWith > 0 ? " up to step " : " of step ") + formatExact(step.get<int64_t>());
        if (dtype.is_string()) preview.replacedExport += " in " + dtype.get<std::string>();
    }
}

}  // namespace

Findings findingsBeforeExport(const ExportPlan& plan) {
    const bool needsNoFrozen = plan.inputs.base || plan.options.lora == LoraMode::Adapter;
    Findings findings;
    for (const Checkpoint* checkpoint : plan.inputs.checkpoints()) {
        for (const Finding& finding : checkpoint->findings) {
            if (finding.code == Code::FrozenNotSaved && needsNoFrozen && checkpoint != plan.inputs.base.get())
                continue;
            if (finding.code == Code::OtherModels && plan.options.isUniversal())
                continue;  // its caveats tell
            findings.push_back(finding.severity == Severity::Error ? finding.asWarning() : finding);
            std::erase(findings.back().remedies, Remedy::AllowDamage);  // it is allowed, or not in the way
        }
    }
    append(findings, plan.findings);
    return findings;
}

ExportPreview previewOfContents(const ExportPlan& plan) {
    ExportPreview preview{.contents = plan.contents(), .findings = findingsBeforeExport(plan)};
    preview.names.reserve(preview.contents.tensorCount);
    for (int file = 0; file < std::ssize(plan.shards); ++file) {
        for (const auto& [item, aliases] : plan.shards[file].entries) {
            preview.names.push_back({.name = item.name,
                                     .shape = item.source->shape(),
                                     .dtype = item.dtype(),
                                     .file = file,
                                     .savedName = isRenamed(plan, item) ? item.origin->name : ""});
            for (const std::string& alias : aliases) {
                preview.names.push_back({alias, item.source->shape(), item.dtype(), file, /*isAlias=*/true});
            }
        }
    }
    preview.bytesAs = bytesByPrecision(plan, preview.contents.totalBytes());
    return preview;
}

void previewDestination(const Placement& plan, const FindOriginals& findOriginals, ExportPreview& preview) {
    try {
        const Replacement replacement = planReplacement(plan, findOriginals);
        preview.replaced = replacement.replaced;
        describeReplaced(plan.target.folder, preview);
        append(preview.findings, replacement.warnings);
        requireFreeSpace(plan.target.folder, preview.contents.totalBytes() - Staging::bytesLeftBehind(plan));
    } catch (const Error& error) {
        preview.obstacle = error.finding();
    }
}

ExportPreview previewOf(const ExportPlan& plan) {
    ExportPreview preview = previewOfContents(plan);
    previewDestination(
        plan, [&plan] { return Originals::of(plan); }, preview);
    return preview;
}

}  // namespace lens
