#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/error.h"
#include "core/export/adapter.h"
#include "core/formats/model_config.h"
#include "core/io/folder.h"
#include "core/layouts/open.h"
#include "core/transform/lora.h"
#include "core/transform/lora_derived_config.h"

namespace lens {
namespace {

/// PEFT saves any adapter but "default" into a folder of its name.
fs::path adapterConfigOf(const Location& location, const std::string& adapter) {
    if (adapter != "default" && isPlainName(adapter)) {
        for (const fs::path& folder : location.sideFolders) {
            if (isFile(folder / adapter / kAdapterConfigFile)) return folder / adapter / kAdapterConfigFile;
        }
    }
    return findSideFile(location, kAdapterConfigFile);
}

CheckpointPtr openBeside(const fs::path& file) {
    Job job({}, {}, 1);
    return openCheckpoint(file, {}, job);
}

/// Null if there is none that can be read: to rescue such an adapter is what an export is for.
CheckpointPtr adapterSavedIn(const fs::path& folder) {
    for (const std::string_view name : {"adapter_model.safetensors", "adapter_model.bin"}) {
        try {
            if (isFile(folder / name)) return openBeside(folder / name);
        } catch (const Error&) {
            continue;
        }
    }
    return nullptr;
}

void findTensorsBeside(const fs::path& folder, const std::vector<LoraItem>& run, const ExportOptions& options,
                       BesideConfig& beside) {
    if (isSavedAdapter(run)) {
        if (!isFile(folder / kNonLoraFile)) return;
        beside.tensors = openBeside(folder / kNonLoraFile);
        beside.areTrained = true;
        return refuseIncomplete(beside.tensors->findings, options.allowDamage);
    }
    const CheckpointPtr saved = adapterSavedIn(folder);
    if (!saved) return;
    std::set<std::string> inRun;
    for (const LoraItem& entry : run) {
        if (entry.item.source->firstLoss() == nullptr) inRun.insert(entry.name.saved);
    }
    beside.namesFactorsAsRun = std::ranges::any_of(saved->tensors, [&](const Tensor& tensor) {
        const LoraName name = parseLoraName(tensor.name);
        return name.isFactor() && inRun.contains(name.saved);
    });
    for (const Tensor& tensor : saved->tensors) {
        const LoraName name = parseLoraName(tensor.name);
        if (!beside.maySupply(name) || name.role == LoraName::Role::Repeat) continue;
        if (!name.isFactor()) beside.savedByPeft.push_back(name.saved);
        if (!inRun.contains(name.saved) && tensor.weights().count() > 0) beside.tensors = saved;
    }
}

LoraConfig configWithoutFile(const Location& location, const StateDict& live, std::optional<double> alpha) {
    if (alpha) return deriveLoraConfig(live, *alpha);
    requireDerivableConfig(live);
    throw Error(
        Code::BadAdapter,
        "{} has no {}, and no tensor holds LoRA's alpha. Copy the one that PEFT saved for this run there, "
        "or give the alpha.",
        location.folder.string(), kAdapterConfigFile)
        .inFile(location.folder / kAdapterConfigFile)
        .withRemedy(Remedy::ChooseLoraAlpha);
}

void adviseOnLora(const ExportInputs& inputs, const ExportOptions& options, const StateDict& live,
                  Finding& refusal) {
    try {
        const LoraConfig config = findAdapterConfig(inputs, options, live);
        refuseUnmergeable(readLoraRun(live, config), config, !options.base.empty());
        refusal.remedies = {Remedy::ChooseLoraMode};
    } catch (const Error& obstacle) {
        refusal.details.push_back(obstacle.finding().message);
        refusal.remedies = obstacle.finding().remedies;
        if (refusal.offers(Remedy::ChooseLoraAlpha))
            refusal.remedies.insert(refusal.remedies.begin(), Remedy::ChooseLoraMode);
    }
}

}  // namespace

bool hasAdapterConfig(const Checkpoint& checkpoint) {
    for (const Tensor& tensor : checkpoint.tensors) {
        if (tensor.name.find(".lora_") == std::string::npos) continue;
        return !adapterConfigOf(checkpoint.location, parseLoraName(tensor.name).adapter).empty();
    }
    return false;
}

LoraConfig findAdapterConfig(const ExportInputs& inputs, const ExportOptions& options,
                             const StateDict& live) {
    const Location& location = inputs.checkpoint->location;
    const std::optional<double>& alpha = options.loraAlpha;
    if (alpha && !(std::isfinite(*alpha) && *alpha > 0))
        throw Error(Code::BadUsage, "LoRA's alpha must be a number above zero, not {}.", *alpha);
    const std::vector<LoraItem> run = parseLoraNames(live);
    const auto factor = std::ranges::find_if(run, &LoraName::isFactor, &LoraItem::name);
    if (factor == run.end()) {
        if (!findSideFile(location, kAdapterConfigFile).empty()) {
            throw Error(
                Code::BadAdapter,
                "{} has an adapter's config, but no LoRA tensors. Merge an adapter of another kind in PEFT.",
                location.path.string())
                .withRemedy(Remedy::LeaveLoraAlone);
        }
        throw Error(Code::BadAdapter, "{} holds no LoRA tensors. Export it as a full model.",
                    location.path.string());
    }

    const fs::path own = adapterConfigOf(location, factor->name.adapter);
    const fs::path inBase = options.base / kAdapterConfigFile;
    const fs::path file = own.empty() && !options.base.empty() && isFile(inBase) ? inBase : own;
    LoraConfig config = file.empty() ? configWithoutFile(location, live, alpha) : LoraConfig::read(file);
    if (alpha) config.requireAlpha(*alpha);
    config.beside.tokenizerFolders = location.sideFolders;
    findTensorsBeside(own.empty() ? location.folder : own.parent_path(), run, options, config.beside);
    return config;
}

void refuseAdapterNames(const ExportInputs& inputs, const ExportOptions& options, const StateDict& live) {
    const std::string path = inputs.checkpoint->location.path;
    const Item* wrapped = nullptr;
    for (const Item& item : live) {
        if (item.name.find(".lora_") == std::string::npos &&
            item.name.find(".base_layer.") == std::string::npos)
            continue;
        if (parseLoraName(item.name).role == LoraName::Role::A) {
            Finding refusal(
                Code::NoModelFolder,
                fmt::format("{} is a LoRA run, whose names transformers would not recognise.", path));
            adviseOnLora(inputs, options, live, refusal);
            throw Error(std::move(refusal));
        }
        wrapped = &item;
    }
    // Custom code may have such names of its own.
    if (wrapped == nullptr || !inputs.model.architecture || inputs.model.config.contains("auto_map")) return;
    throw Error(Code::NoModelFolder,
                "{} has an adapter of another kind than PEFT's LoRA: {} has no place for {}. Merge it in the "
                "library that trained it.",
                path, inputs.model.architecture->name, wrapped->name)
        .withRemedy(Remedy::LeaveLoraAlone);
}

}  // namespace lens
