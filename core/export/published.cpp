#include "core/export/published.h"

#include <algorithm>

#include "core/analysis/checksums.h"
#include "core/export/destination.h"
#include "core/export/plan_receipt.h"
#include "core/export/shard_writer.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

/// Whether the destination has files of the plan's names and sizes, and its very configs.
bool hasFilesOf(const ExportPlan& plan) {
    const fs::path& folder = plan.target.folder;
    for (const Shard& shard : plan.shards) {
        if (!hasSize(folder / shard.name, shard.layout.fileBytes)) return false;
    }
    for (const SideFile& file : plan.sideFiles) {
        if (!hasSize(folder / file.name, file.bytes) ||
            crc32Of(readWholeFile(folder / file.name)) != file.crc)
            return false;
    }
    return true;
}

std::optional<Receipt> receiptInPlace(const ExportPlan& plan) {
    if (!plan.hasReceipt()) return std::nullopt;
    for (Receipt& receipt : usableReceiptsIn(plan.target.folder)) {
        if (isReceiptOf(receipt, plan) && (plan.options.allowDamage || !anyFailed(receipt.proofs)))
            return receipt;
    }
    return std::nullopt;
}

/// A receipt has no word of inputs without checksums, nor of the configs and rules that shape some weights.
bool isDecidedByReceipt(const ExportPlan& plan) {
    const ExportOptions& options = plan.options;
    return std::ranges::all_of(plan.evidence.files, &Evidence::File::hasChecksums) &&
           options.lora == LoraMode::None && plan.inputs.checkpoint->facts.grid.tensor == 1 &&
           (options.modelFolder || options.namingInEffect() == Naming::Live);
}

/// With no receipt to say what was proved, the proofs run again.
bool isTheOneFile(const ExportPlan& plan, Job& job) {
    const Shard& file = plan.shards.front();
    Prover prover(*plan.inputs.checkpoint, plan.evidence, plan.options, job);
    prover.proveFirst(itemsOf({&file}));
    job.beginPhase("Comparing with the existing export", file.layout.fileBytes + file.dataBytes());
    const uint32_t crc = ShardWriter(prover, plan.options.overflow, job).rehearse(file);
    prover.settleChecksums();
    return crc == crcOfFile(plan.target.folder / file.name, job);
}

}  // namespace

bool seemsPublished(const ExportPlan& plan) {
    return hasFilesOf(plan) && receiptInPlace(plan);
}

bool isPublished(const ExportPlan& plan, Job& job) {
    if (!hasFilesOf(plan)) return false;
    if (plan.target.isSingleFile) return isTheOneFile(plan, job);
    const std::optional<Receipt> receipt = receiptInPlace(plan);
    if (!receipt || (plan.options.verify && !areVerified(receipt->proofs))) return false;

    const bool rehearses = !isDecidedByReceipt(plan);
    int64_t bytes = 0;
    for (const Shard& shard : plan.shards)
        bytes += shard.layout.fileBytes + (rehearses ? shard.dataBytes() : 0);
    job.beginPhase("Comparing with the existing export", bytes);
    Prover prover(*plan.inputs.checkpoint, plan.evidence, plan.options, job);
    ShardWriter writer(prover, plan.options.overflow, job);
    return std::ranges::all_of(plan.shards, [&](const Shard& shard) {
        const uint32_t crc = receipt->files[&shard - plan.shards.data()].crc;
        return crcOfFile(plan.target.folder / shard.name, job) == crc &&
               (!rehearses || writer.rehearse(shard) == crc);
    });
}

}  // namespace lens
