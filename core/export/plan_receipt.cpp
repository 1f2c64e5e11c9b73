#include "core/export/plan_receipt.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>

#include "core/base/text.h"
#include "core/io/folder.h"

namespace lens {
namespace {

/// Its path below the step's folder, or else its bare name.
std::string nameOfInput(const fs::path& file, const Location& location) {
    const fs::path relative = file.lexically_relative(location.path);
    return relative.empty() || relative.native().starts_with('.') ? file.filename() : relative;
}

Json identityOf(const Checkpoint& checkpoint, const Evidence& evidence) {
    std::unordered_set<const InputFile*> own;
    for (const InputFilePtr& input : checkpoint.inputs) own.insert(input.get());
    std::vector<Json> files;
    for (const Evidence::File& file : evidence.files) {
        if (!own.contains(file.input)) continue;
        files.push_back({{"name", nameOfInput(file.input->path(), checkpoint.location)},
                         {"bytes", file.input->size()},
                         {"digest", file.hasChecksums ? Json(fmt::format("{:016x}", file.digest)) : Json()}});
    }
    std::ranges::stable_sort(files, naturalLess, [](const Json& file) -> const std::string& {
        return file["name"].get_ref<const std::string&>();
    });

    const RunFacts& facts = checkpoint.facts;
    return {{"layout", facts.layout},
            {"step", facts.step ? Json(*facts.step) : Json()},
            {"world_size", facts.grid.worldSize()},
            {"files", std::move(files)}};
}

/// Those that decide what is written, but no path.
Json optionsOf(const ExportPlan& plan) {
    const ExportOptions& options = plan.options;
    Json all{
        {"dtype", nameOf(options.precision())},
        {"format", plan.target.format->info.name},
        {"max_shard_size", options.maxShardBytes == kNoShardLimit ? Json() : Json(options.maxShardBytes)},
        {"ties", nameOf(options.ties)},
        {"state", nameOf(options.state)},
        {"model_folder", options.modelFolder},
        {"lora", nameOf(options.lora)},
        {"exclude_frozen", options.names.excludeFrozen},
        {"include", options.names.include},
        {"exclude", options.names.exclude},
        {"strip_prefix", options.names.stripPrefixes},
        {"allow_overflow", options.overflow == OverflowPolicy::Warn},
        {"names", nameOf(options.namingInEffect())}};
    if (!options.model.empty()) all["model"] = options.model;
    if (options.loraAlpha) all["lora_alpha"] = *options.loraAlpha;
    return all;
}

}  // namespace

Receipt receiptOf(const ExportPlan& plan, const std::vector<uint32_t>& crcs, std::vector<Proof> proofs) {
    Receipt receipt{.kind = std::string(plan.target.package->receiptKind()),
                    .source = identityOf(*plan.inputs.checkpoint, plan.evidence),
                    .options = optionsOf(plan),
                    .proofs = std::move(proofs)};
    // A mean is the export of no one step.
    if (plan.inputs.earlier.empty()) receipt.source["identity"] = plan.inputs.identity;
    for (const ExportInputs& step : plan.inputs.earlier)
        receipt.source["averaged_with"].push_back(identityOf(*step.checkpoint, plan.evidence));
    if (plan.inputs.base) receipt.source["base"] = identityOf(*plan.inputs.base, plan.evidence);
    for (size_t i = 0; i < plan.shards.size(); ++i) {
        receipt.files.push_back({plan.shards[i].name, plan.shards[i].layout.fileBytes, crcs.at(i)});
    }
    for (const SideFile& file : plan.sideFiles) {
        if (!plan.findsInPlace(file)) receipt.files.push_back({file.name, file.bytes, file.crc});
    }
    return receipt;
}

std::string receiptFileFor(const Placement& plan, Receipt receipt) {
    std::vector<Receipt> receipts = usableReceiptsIn(plan.target.folder);
    std::erase_if(receipts, [&](const Receipt& other) { return other.kind == receipt.kind; });
    // What an export of another kind had in common with this one, such as config.json, is now this one's.
    for (Receipt& other : receipts) {
        std::erase_if(other.files, [&](const Receipt::File& listed) {
            const Receipt::File* rewritten = isPlainName(listed.name) ? receipt.find(listed.name) : nullptr;
            return rewritten != nullptr && *rewritten != listed;
        });
    }
    receipts.insert(receipts.begin(), std::move(receipt));
    return formatReceipts(receipts);
}

bool isReceiptOf(const Receipt& receipt, const ExportPlan& plan) {
    if (receipt.files.size() < plan.shards.size()) return false;
    std::vector<uint32_t> crcs(plan.shards.size());
    for (size_t i = 0; i < crcs.size(); ++i) crcs[i] = receipt.files[i].crc;
    return formatReceipts({receipt}) == formatReceipts({receiptOf(plan, crcs, receipt.proofs)});
}

}  // namespace lens
