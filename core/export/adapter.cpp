#include "core/export/adapter.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/formats/safetensors.h"
#include "core/transform/lora.h"
#include "core/transform/lora_names.h"

namespace lens {
namespace {

/// One file of LoRA's tensors, and beside it one of whatever else was trained.
class Adapter : public Package {
public:
    bool mayBeSharded() const override { return false; }
    std::string_view receiptKind() const override { return "adapter"; }

    bool supersedes(const std::string& name, const OutputFormat& written) const override {
        return name == kNonLoraFile || Package::supersedes(name, written);
    }

    std::vector<Shard> pack(const ExportInputs& inputs, StateDict items, const OutputFormat& format,
                            int64_t mostBytes) const override {
        const std::set<const Tensor*> outside =
            trainedOutsideAdapter(items, *inputs.adapterConfig, inputs.model);
        StateDict own;
        StateDict others;
        for (Item& item : items) (outside.contains(item.origin) ? others : own).push_back(std::move(item));

        std::vector<Shard> shards = Package::pack(inputs, std::move(own), format, mostBytes);
        if (others.empty()) return shards;
        const OutputFormat& torch = *formatOfFileName(kNonLoraFile);
        shards.push_back(
            std::move(packIntoShards(std::move(others), torch, std::string(kNonLoraFile), kNoShardLimit)[0]));
        return shards;
    }

protected:
    /// `model` is what the loading code calls the module that takes the names with that prefix.
    static void tellOfOtherModules(const ExportInputs& inputs, const ExportOptions& options,
                                   const StateDict& items, std::string_view model, std::string_view prefix,
                                   Extras& extras) {
        const std::set<const Tensor*> outside =
            trainedOutsideAdapter(items, *inputs.adapterConfig, inputs.model);
        std::vector<std::string> names;
        std::vector<std::string> ofWrapper;
        for (const Item& item : items) {
            if (!outside.contains(item.origin)) continue;
            names.push_back(item.name);
            if (!item.name.starts_with(prefix)) ofWrapper.push_back(item.name);
        }
        if (names.empty()) return;
        if (ofWrapper.size() < names.size()) {
            extras.loadingCode += fmt::format("; {}.load_state_dict(torch.load({}), strict=False)", model,
                                              pythonLiteral(options.destination / kNonLoraFile));
        }
        std::string message = fmt::format(
            "The run also trained {}, which an adapter has no place for. {} holds that, and must be "
            "loaded as well.",
            listNames(names, 3), kNonLoraFile);
        if (!ofWrapper.empty()) {
            message += fmt::format(" Load {} into the module around PEFT's model: the printed line does not.",
                                   listNames(ofWrapper, 3));
        }
        extras.findings.emplace_back(Code::BesideAdapter, message, fs::path(), std::move(names));
    }
};

class PeftAdapter final : public Adapter {
public:
    std::string weightsName(const OutputFormat& format) const override {
        return fmt::format("adapter_model{}", format.extensions[0]);
    }

    Extras extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                     const StateDict& items) const override {
        Extras extras{.files = {SideFile::with(kAdapterConfigFile, formatJson(inputs.adapterConfig->json()))},
                      .loadingCode = fmt::format("model = peft.PeftModel.from_pretrained(base_model, {})",
                                                 pythonLiteral(options.destination)),
                      .purpose = "A LoRA adapter, for PEFT"};
        if (inputs.model.config.is_null() && isNamedLikeDiffusers(*inputs.checkpoint)) {
            extras.findings.emplace_back(
                Code::LikeDiffusers,
                "The names look like a diffusers model's, and a pipeline does not load PEFT's "
                "files as they are. For load_lora_weights, give the untrained model, such as PIPELINE/unet, "
                "as the base.");
        }
        tellOfOtherModules(inputs, options, items, "model", kPeftPrefix, extras);
        return extras;
    }
};

/// Without a config, diffusers takes the first rank that it meets for every layer's alpha.
bool isScaledAsDiffusersAssumes(const LoraConfig& config) {
    const Json& json = config.json();
    return member(json, "lora_alpha") == member(json, "r") && member(json, "rank_pattern").empty() &&
           member(json, "alpha_pattern").empty() && !config.isSet("use_rslora");
}

/// diffusers hands these to PEFT's `LoraConfig`, whose older releases refuse an unknown key.
std::string pipelineMetadataOf(const LoraConfig& config, const std::string& component) {
    Json metadata{{component + ".rank_pattern", Json::object()}};
    for (const std::string key : {"r", "lora_alpha", "rank_pattern", "alpha_pattern", "target_modules",
                                  "exclude_modules", "layers_to_transform", "layers_pattern",
                                  "target_parameters", "use_rslora", "use_dora", "lora_bias"}) {
        const Json& value = member(config.json(), key);
        if (!value.empty() && value != false) metadata[fmt::format("{}.{}", component, key)] = value;
    }
    if (const auto method = config.changeToBase()) metadata[component + ".init_lora_weights"] = *method;
    return formatJson(metadata);
}

class PipelineAdapter final : public Adapter {
public:
    std::string weightsName(const OutputFormat& format) const override {
        return fmt::format("pytorch_lora_weights{}", format.extensions[0]);
    }

    std::vector<Shard> pack(const ExportInputs& inputs, StateDict items, const OutputFormat& format,
                            int64_t mostBytes) const override {
        const LoraConfig& config = *inputs.adapterConfig;
        std::vector<Shard> shards = Adapter::pack(inputs, std::move(items), format, mostBytes);
        if (format.info.name != "safetensors") {
            if (isScaledAsDiffusersAssumes(config)) return shards;
            throw Error(
                Code::FormatCannotHold,
                "The adapter's alpha is not its rank, and diffusers reads that only from a safetensors "
                "file. Choose that format.");
        }
        std::vector<TensorHeader> headers;
        for (const auto& [item, aliases] : shards[0].entries)
            headers.push_back({item.name, aliases, item.dtype(), item.source->shape()});
        shards[0].layout = layOutSafetensorsWith(
            headers,
            {{"lora_adapter_metadata", pipelineMetadataOf(config, pipelineComponentOf(inputs.model))}});
        return shards;
    }

    Extras extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                     const StateDict& items) const override {
        const std::string file =
            weightsName(options.format.empty() ? outputFormats()[0] : formatNamed(options.format));
        Extras extras{.loadingCode = fmt::format("pipeline.load_lora_weights({}, weight_name={})",
                                                 pythonLiteral(options.destination), pythonLiteral(file)),
                      .purpose = "A LoRA adapter, for a diffusers pipeline"};
        if (!isScaledAsDiffusersAssumes(*inputs.adapterConfig)) {
            extras.findings.emplace_back(
                Code::ScaleInHeader,
                "The adapter's alpha is in the file's header, where diffusers keeps it. A "
                "loader that ignores the header applies it at another strength.");
        }
        tellOfOtherModules(inputs, options, items, "pipeline." + pipelineComponentOf(inputs.model), "",
                           extras);
        return extras;
    }
};

}  // namespace

std::shared_ptr<const Package> adapterPackageFor(bool isForDiffusers) {
    if (isForDiffusers) return std::make_shared<PipelineAdapter>();
    return std::make_shared<PeftAdapter>();
}

}  // namespace lens
