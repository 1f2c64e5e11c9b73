#include "core/export/plan.h"

#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/model_folder.h"
#include "core/export/preflight.h"
#include "core/export/sharding.h"
#include "core/formats/model_config.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/numeric/cast.h"
#include "core/transform/lora.h"
#include "core/transform/lora_names.h"

namespace lens {
namespace {

void settleDestination(ExportPlan& plan) {
    ExportOptions& options = plan.options;
    if (options.destination.empty())
        throw UsageError("Choose a destination: a folder, or one .safetensors or .bin file.");
    plan.isSingleFile = hasWeightsExtension(options.destination.native());
    options.destination = tidyPath(options.destination);
    plan.folder = plan.isSingleFile ? options.destination.parent_path() : options.destination;
    if (!plan.isSingleFile) {
        options.format = options.format.value_or(Format::Safetensors);
        return;
    }
    const Format named =
        options.destination.extension() == ".safetensors" ? Format::Safetensors : Format::Bin;
    if (options.format.value_or(named) != named) {
        throw UsageError("{} is not a name for the format {}. Change one of the two.",
                         options.destination.filename().string(), nameOf(*options.format));
    }
    if (options.modelFolder || options.lora == LoraMode::Adapter) {
        throw UsageError("A model folder or an adapter is several files, but {} names one. Give a folder.",
                         options.destination.filename().string());
    }
    options.format = named;
}

void refuseContradictions(const ExportOptions& options) {
    if (!isCastTarget(options.dtype)) parseOutputDType(nameOf(options.dtype));
    if (options.maxShardBytes < 1) throw UsageError("A shard size must be at least one byte.");
    const bool isMoment = options.state == State::ExpAvg || options.state == State::ExpAvgSq;
    if (isMoment && (options.modelFolder || options.lora != LoraMode::None)) {
        throw UsageError(
            "--state {} is optimizer state, not a model: it does not go with --model-folder or --lora.",
            nameOf(options.state));
    }
    if (!options.base.empty() && !options.modelFolder && options.lora == LoraMode::None) {
        throw UsageError("--base has an effect only with --lora or --model-folder.");
    }
    if (options.lora == LoraMode::Merge && options.names.excludeFrozen) {
        throw UsageError(
            "A merged model is mostly frozen weights: --lora merge does not go with --exclude-frozen.");
    }
}

void refuseLostData(const StateDict& items, const Checkpoint& checkpoint) {
    std::vector<std::string> lost;
    std::vector<std::string> causes;
    bool copiesSurvive = true;
    constexpr size_t kMostCauses = 4;
    for (const Item& item : items) {
        if (item.source->firstLoss() == nullptr) continue;
        lost.push_back(item.name);
        copiesSurvive &= item.origin->hasSeparateModuleCopy();
        item.source->visitParts(item.source->whole(), [&](const Part& part) {
            if (part.loss != nullptr && causes.size() < kMostCauses &&
                std::ranges::count(causes, part.loss->message) == 0)
                causes.push_back(part.loss->message);
        });
    }
    if (lost.empty()) return;
    throw Error("{}\nThis costs {}: {}.{}", join(causes, "\n"), plural(std::ssize(lost), "tensor"),
                listNames(lost),
                copiesSurvive ? fmt::format("\nTheir {} copy is whole: --state module exports that.",
                                            nameOf(checkpoint.precision.value_or(DType::BF16)))
                              : "");
}

LoraConfig findLoraConfig(const ExportPlan& plan) {
    if (!hasLora(*plan.checkpoint))
        throw Error("{} holds no LoRA tensors. Export it without --lora.",
                    plan.checkpoint->location.path.string());
    fs::path file = plan.checkpoint->location.findSideFile(kAdapterConfigFile);
    if (file.empty() && !plan.options.base.empty() && isFile(plan.options.base / kAdapterConfigFile))
        file = plan.options.base / kAdapterConfigFile;
    if (file.empty()) {
        throw Error(
            "{} has no {}, which alone has LoRA's alpha. Copy the one that PEFT saved for this run there.",
            plan.checkpoint->location.folder.string(), kAdapterConfigFile);
    }
    return LoraConfig(file);
}

void applyLora(ExportPlan& plan, StateDict& items, Job& job) {
    const LoraConfig config = findLoraConfig(plan);
    plan.recipe += formatJson(config.json());
    if (plan.options.lora == LoraMode::Adapter) {
        items = extractAdapter(items, config);
        plan.sideFiles.push_back(sideFileWith(std::string(kAdapterConfigFile), formatJson(config.json())));
        return;
    }
    if (!plan.options.base.empty()) {
        plan.base = openCheckpoint(plan.options.base, {}, job);
        refuseIncomplete(*plan.base);
        if (hasLora(*plan.base))
            throw Error("{} is an adapter, not a base model. Supply the full model with --base.",
                        plan.base->location.path.string());
    }
    MergedModel merged = mergeAdapter(items, config, plan.base.get());
    items = std::move(merged.items);
    plan.findings.insert(plan.findings.end(), merged.findings.begin(), merged.findings.end());
}

void warnOfAbsentState(ExportPlan& plan) {
    Finding finding{
        Severity::Warning, "state-not-saved",
        fmt::format("Some trained parameters have no {}, and are left out.", nameOf(plan.options.state))};
    for (const Tensor& tensor : plan.checkpoint->tensors) {
        if (tensor.group >= 0 && !tensor.states[plan.options.state]) finding.tensors.push_back(tensor.name);
    }
    if (!finding.tensors.empty()) plan.findings.push_back(std::move(finding));
}

StateDict chooseItems(ExportPlan& plan, Job& job) {
    const ExportOptions& options = plan.options;
    StateDict items = stateDictOf(*plan.checkpoint, options.state);
    warnOfAbsentState(plan);
    const bool userStripsWrapper =
        std::ranges::any_of(options.names.stripPrefixes, [&](const std::string& prefix) {
            return options.lora == LoraMode::None && !items.empty() && items[0].name.starts_with(prefix);
        });
    const auto stripWrappers = [&] {
        if (const std::string stripped = stripWrapperPrefixes(items); !stripped.empty()) {
            plan.findings.push_back(
                {Severity::Note, "stripped-prefix",
                 fmt::format("Stripped the wrapper prefix '{}' from every name.", stripped)});
        }
    };
    const bool makesModel = options.modelFolder || options.lora != LoraMode::None;
    if (makesModel && !userStripsWrapper) stripWrappers();
    if (options.lora != LoraMode::None) applyLora(plan, items, job);
    applyNameRules(items, options.names);
    if (makesModel && userStripsWrapper) stripWrappers();
    return items;
}

std::string loadingCodeFor(const ExportPlan& plan) {
    const auto literal = [](const fs::path& path) {
        return Json(path.native()).dump(-1, ' ', false, Json::error_handler_t::replace);
    };
    if (plan.options.lora == LoraMode::Adapter)
        return fmt::format("model = peft.PeftModel.from_pretrained(base_model, {})", literal(plan.folder));
    if (plan.options.modelFolder) return loadingCodeForModelFolder(plan.sideFiles, literal(plan.folder));
    if (plan.shards.size() > 1) return {};
    return fmt::format("state_dict = {}({})",
                       plan.options.format == Format::Bin ? "torch.load" : "safetensors.torch.load_file",
                       literal(plan.folder / plan.entryFile));
}

}  // namespace

int64_t Shard::dataBytes() const {
    int64_t bytes = 0;
    for (const TensorHeader& header : headers) bytes += header.bytes();
    return bytes;
}

std::vector<ExportPlan::File> ExportPlan::files() const {
    std::vector<File> all;
    all.reserve(shards.size() + sideFiles.size());
    for (const Shard& shard : shards) all.push_back({shard.name, shard.layout.fileBytes});
    for (const SideFile& file : sideFiles) all.push_back({file.name, file.bytes});
    return all;
}

int64_t ExportPlan::totalBytes() const {
    int64_t bytes = 0;
    for (const File& file : files()) bytes += file.bytes;
    return bytes;
}

int64_t ExportPlan::tensorCount() const {
    int64_t count = 0;
    for (const Shard& shard : shards) {
        for (const TensorHeader& header : shard.headers) count += std::ssize(header.names);
    }
    return count;
}

std::vector<InputFilePtr> ExportPlan::inputs() const {
    std::vector<InputFilePtr> all = checkpoint->inputs;
    if (base) all.insert(all.end(), base->inputs.begin(), base->inputs.end());
    return all;
}

ExportPlan planExport(CheckpointPtr checkpoint, ExportOptions options, Job& job) {
    ExportPlan plan{.options = std::move(options), .checkpoint = std::move(checkpoint)};
    refuseContradictions(plan.options);
    settleDestination(plan);
    refuseIncomplete(*plan.checkpoint);

    StateDict items = chooseItems(plan, job);
    refuseLostData(items, *plan.checkpoint);
    for (const Item& item : items) plan.finalNames.emplace(item.origin->name, item.name);
    if (std::ranges::any_of(items, [](const Item& item) { return item.origin->quantized; })) {
        plan.findings.push_back({Severity::Warning, "quantized",
                                 "Weights that bitsandbytes quantized are copied as they are, not cast."});
    }

    const bool configTiesHead = plan.options.modelFolder && plan.options.lora != LoraMode::Adapter &&
                                addModelFolderFiles(plan, items);
    planShards(plan, std::move(items), configTiesHead);
    plan.loadingCode = loadingCodeFor(plan);
    return plan;
}

}  // namespace lens
