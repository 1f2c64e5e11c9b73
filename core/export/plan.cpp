#include "core/export/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/model_fit.h"
#include "core/export/plan_receipt.h"
#include "core/export/universal/state.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/transform/names.h"
#include "core/transform/quantize.h"

namespace lens {
namespace {

void refuseContradictionsOfFp8(const ExportOptions& options) {
    const std::string_view name = nameOf(options.precision());
    if (options.lora == LoraMode::Adapter)
        throw Error(Code::BadUsage,
                    "{} is for a whole model, and not for an adapter. Merge it, or choose bf16.", name);
    if (!options.modelFolder) {
        throw Error(Code::BadUsage,
                    "{} needs a model folder, as only its config tells a server how to read the codes.", name)
            .withRemedy(Remedy::ChooseModelFolder);
    }
    if (options.naming == Naming::Live || (!options.format.empty() && options.format != "safetensors"))
        throw Error(Code::BadUsage, "Servers read {} only from safetensors, under the published names.",
                    name);
}

void refuseContradictionsOfUniversal(const ExportOptions& options) {
    const NameRules& names = options.names;
    if (options.precision() == Precision() && options.state == State::Weights && !options.makesModel() &&
        options.model.empty() && options.averagedWith.empty() && names == NameRules{names.excludeFrozen})
        return;
    throw Error(Code::BadUsage, "A universal checkpoint holds all of one step as it was trained, in fp32. "
                                "Only its frozen parameters can be left out.");
}

void refuseContradictions(const ExportOptions& options) {
    if (options.isUniversal()) return refuseContradictionsOfUniversal(options);
    requireOffered(options.precision());
    if (options.precision().isFp8()) refuseContradictionsOfFp8(options);
    if (options.maxShardBytes < 1) throw Error(Code::BadUsage, "A shard size must be at least one byte.");
    const bool isMoment = options.state == State::ExpAvg || options.state == State::ExpAvgSq;
    if (isMoment && (options.modelFolder || options.lora != LoraMode::None)) {
        throw Error(Code::BadUsage,
                    "{} is optimizer state, not a model: it goes with neither a model folder nor LoRA.",
                    nameOf(options.state));
    }
    if (options.format == kLightningFormat && (isMoment || options.makesModel())) {
        throw Error(Code::BadUsage,
                    "A Lightning checkpoint holds the module's weights as they were trained: it goes "
                    "with no model folder, published names, LoRA export or optimizer state.");
    }
    if (!options.base.empty() && !options.makesModel()) {
        throw Error(Code::BadUsage,
                    "A base model has an effect only on a model folder, published names or a LoRA export.");
    }
    if (options.loraAlpha && options.lora == LoraMode::None)
        throw Error(Code::BadUsage, "LoRA's alpha has an effect only on a LoRA export.")
            .withRemedy(Remedy::ChooseLoraMode);
    if (options.naming == Naming::Published && options.lora == LoraMode::Adapter)
        throw Error(Code::BadUsage,
                    "An adapter has the names that it was trained under, and no published ones.");
    if (options.lora == LoraMode::Merge && options.names.excludeFrozen) {
        throw Error(Code::BadUsage,
                    "A merged model is mostly frozen weights, so a merge cannot leave them out.");
    }
}

/// A misfit stops the export, unless damage is allowed.
Proof proveModelFolder(const ExportInputs& inputs, const ExportOptions& options, Draft& draft) {
    Fit fit =
        proveFit(inputs.model, draft.items,
                 {.isSelection = options.names.leavesSomeOut(), .mayHaveNewTokens = inputs.mayHaveNewTokens});
    for (const Finding& misfit : fit.misfits) {
        if (!options.allowDamage) throw Error(misfit.withRemedy(Remedy::AllowDamage));
        draft.findings.push_back(misfit.asWarning());
    }
    append(draft.findings, fit.remarks);
    return fit.proof;
}

void refuseLostData(const StateDict& items, const Checkpoint& checkpoint, const ExportOptions& options) {
    constexpr size_t kMostCauses = 4;
    std::vector<std::string> lost;
    Findings causes;
    bool copiesSurvive = !options.isUniversal();  // which they would not serve
    for (const Item& item : items) {
        if (item.source->firstLoss() == nullptr) continue;
        lost.push_back(item.name);
        if (!item.origin->hasSeparateModuleCopy()) copiesSurvive = false;
        item.source->visitParts(item.source->whole(), [&](const Part& part) {
            if (part.loss == nullptr || causes.size() == kMostCauses) return;
            if (std::ranges::count(causes, *part.loss) == 0) causes.push_back(*part.loss);
        });
    }
    if (lost.empty()) return;

    Finding refusal(Code::LostData, causes[0].message, causes[0].file, lost);
    for (const Finding& cause : causes) {
        if (&cause != causes.data()) refusal.details.push_back(cause.message);
        if (cause.details != causes[0].details || &cause == causes.data())
            refusal.details.insert(refusal.details.end(), cause.details.begin(), cause.details.end());
        for (const Remedy remedy : cause.remedies) refusal = refusal.withRemedy(remedy);
    }
    refusal.details.push_back(
        fmt::format("This costs {}: {}.", plural(std::ssize(lost), "tensor"), listNames(lost)));
    if (copiesSurvive) {
        refusal.details.push_back(
            fmt::format("Their {} copy is whole.", nameOf(checkpoint.facts.precision.value_or(DType::BF16))));
        refusal = refusal.withRemedy(Remedy::ExportModuleCopy);
    }
    throw Error(std::move(refusal));
}

std::vector<ExportedTie> tiesUnderFinalNames(const std::vector<Tie>& ties, const StateDict& items) {
    std::unordered_map<std::string_view, std::string_view> finalNames;
    for (const Tie& tie : ties) {
        finalNames[tie.alias] = tie.alias;
        finalNames[tie.owner] = tie.owner;
    }
    for (auto item = items.rbegin(); item != items.rend(); ++item) {  // so that the first of several decides
        const auto end = finalNames.find(item->origin->name);
        if (end != finalNames.end()) end->second = item->name;
    }
    std::vector<ExportedTie> exported;
    exported.reserve(ties.size());
    for (const Tie& tie : ties) {
        exported.push_back(
            {tie.alias, std::string(finalNames[tie.alias]), std::string(finalNames[tie.owner])});
    }
    return exported;
}

}  // namespace

ExportContents ExportPlan::contents() const {
    ExportContents contents{.folder = target.folder,
                            .entryFile = entryFile,
                            .precision = options.precision(),
                            .loadingCode = loadingCode,
                            .purpose = purpose,
                            .configLine = configLine,
                            .caveats = caveats};
    for (const Shard& shard : shards) {
        contents.files.push_back({shard.name, shard.layout.fileBytes});
        for (const ShardEntry& entry : shard.entries) contents.tensorCount += 1 + std::ssize(entry.aliases);
    }
    for (const SideFile& file : sideFiles) contents.files.push_back({file.name, file.bytes});
    if (hasReceipt()) {
        Receipt receipt =
            receiptOf(*this, std::vector<uint32_t>(shards.size()), evidence.proofs(options.verify, {}));
        contents.files.push_back(
            {std::string(kReceiptFile), std::ssize(formatReceipts({std::move(receipt)}))});
    }
    return contents;
}

ExportPlan planExport(const CheckpointPtr& checkpoint, ExportOptions options, Job& job, Planning planning) {
    refuseContradictions(options);
    ExportTarget::of(options);  // bad usage is reported before anything about the checkpoint
    ExportInputs inputs = gatherInputs(checkpoint, options, job);

    Draft draft =
        options.isUniversal() ? draftUniversal(inputs, options) : draftExport(inputs, options, planning, job);
    return planFiles(std::move(inputs), std::move(options), std::move(draft));
}

ExportPlan planFiles(ExportInputs inputs, ExportOptions options, Draft draft) {
    ExportTarget target = ExportTarget::of(options);
    target.package = packageFor(options, target.isSingleFile, inputs.model.isDiffusers());
    options.destination = tidyPath(options.destination);
    const OutputFormat& format = *target.format;
    const Package& package = *target.package;

    if (!target.isSingleFile && !options.isUniversal() && options.destination.extension() == ".ckpt" &&
        inputs.checkpoint->facts.isLightning) {
        const std::string message = fmt::format(
            "{} will be a folder, which load_from_checkpoint cannot open. For that, choose the format {}.",
            options.destination.filename().string(), kLightningFormat);
        draft.findings.push_back(Finding(Code::BadDestination, message).asWarning());
    }
    refuseLostData(draft.items, *inputs.checkpoint, options);
    if (options.precision().isFp8())
        requireQuantizable(inputs.model, pointersTo(draft.items), options.scaling);
    std::optional<Proof> fit;
    if (options.modelFolder && options.lora != LoraMode::Adapter)
        fit = proveModelFolder(inputs, options, draft);
    draft.apply(castFloats(options.dtype));
    std::vector<ExportedTie> ties = tiesUnderFinalNames(inputs.checkpoint->ties, draft.items);
    Extras extras = package.extrasFor(inputs, options, draft.items);
    append(draft.findings, extras.findings);
    if (!format.info.canTie) draft.apply(dropTiedNames(options.ties));
    if (options.precision().isFp8()) draft.apply(quantizeToFp8(inputs.model.architecture, options.scaling));

    Evidence evidence = gatherEvidence(draft.items, options.state, inputs.checkpoints());
    evidence.fit = std::move(fit);
    if (!evidence.doubts.empty() && !options.allowDamage) refuseFor(evidence.doubts[0]);

    if (extras.purpose.empty()) {
        extras.purpose = fmt::format("Bare weights{}, as a state dict for PyTorch", wordsOnMerging(options));
    }
    if (!inputs.earlier.empty())
        extras.purpose += fmt::format("; the mean of {} steps", inputs.earlier.size() + 1);
    std::string entryFile = package.weightsName(format);
    std::vector<Shard> shards = package.pack(inputs, std::move(draft.items), format, options.maxShardBytes);
    if (package.mayBeSharded() && shards.size() > 1) {
        entryFile += kIndexSuffix;
        extras.files.insert(extras.files.begin(), SideFile::with(entryFile, indexOf(shards)));
    } else if (extras.loadingCode.empty()) {
        extras.loadingCode =
            fmt::format("state_dict = {}({})", format.pythonLoader, pythonLiteral(target.folder / entryFile));
    }

    ExportPlan plan{{.options = std::move(options),
                     .target = std::move(target),
                     .shards = std::move(shards),
                     .sideFiles = std::move(extras.files),
                     .entryFile = std::move(entryFile)}};
    plan.inputs = std::move(inputs);
    plan.evidence = std::move(evidence);
    plan.history = std::move(draft.history);
    plan.loadingCode = std::move(extras.loadingCode);
    plan.purpose = std::move(extras.purpose);
    plan.configLine = std::move(extras.configLine);
    plan.caveats = std::move(extras.caveats);
    plan.ties = std::move(ties);
    plan.findings = std::move(draft.findings);
    return plan;
}

}  // namespace lens
