#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/transform/lora.h"
#include "core/transform/lora_derived_config.h"
#include "core/transform/lora_targets.h"
#include "core/transform/lora_tokens.h"
#include "core/transform/lora_vocabulary.h"

namespace lens {
namespace {

[[noreturn]] void throwUnmergeable(std::string_view what) {
    throw Error(Code::CannotMerge, "{} cannot be merged here. Merge it in PEFT.", what);
}

/// A loader would tie the head to the changed embedding, and to untie it takes its name.
void refuseNamelessHead(BaseModel& model, const std::vector<LoraItem>& run, const TargetModel& target) {
    if (target.architecture || !target.base || target.config.is_null() || target.isDiffusers()) return;
    if (declaresTiedHead(target.config) == false || !hasLanguageHead(target.config)) return;
    const auto isHead = [&](const Item& item) {
        return model.spansVocabulary(item) && !isEmbeddingName(item.name);
    };
    if (std::ranges::any_of(model.items(), isHead)) return;
    for (const auto& [item, name, training] : run) {
        if ((name.isFactor() || name.role == LoraName::Role::Replacement) && isEmbeddingName(name.merged)) {
            throw Error(
                Code::CannotMerge,
                "The adapter changes {}, but not the head that this architecture seems to tie to it, and no "
                "file has that head's name. If it is lm_head, set tie_word_embeddings to true in the base's "
                "config.json.",
                name.merged);
        }
    }
}

/// A run that is saved without its frozen weights also lacks the LoRA layers that it froze.
void warnOfAbsentLayers(BaseModel& model, const std::map<std::string, LoraFactors>& factors,
                        const LoraConfig& config, Findings& findings) {
    const auto inAnyLayer = [](std::string name) {
        static const RE2 kNumber(R"(\.\d+\.)");
        RE2::GlobalReplace(&name, kNumber, ".#.");
        return name;
    };
    std::set<std::string> adapted;
    std::set<std::string> kinds;
    for (const auto& [wrapper, pair] : factors) {
        adapted.insert(pair.module + ".weight");
        if (config.targetsEvery(leafOf(pair.module))) kinds.insert(inAnyLayer(pair.module + ".weight"));
    }
    std::vector<std::string> absent;
    for (const Item& item : model.items()) {
        if (!adapted.contains(item.name) && kinds.contains(inAnyLayer(item.name)))
            absent.push_back(item.name);
    }
    if (absent.empty()) return;
    const std::string message = fmt::format(
        "The adapter's config also targets {}, but the run has no LoRA tensors there. If it froze some that "
        "were trained before, the merge lacks them: copy its adapter_model.safetensors beside the "
        "checkpoint.",
        listNames(absent, 3));
    findings.emplace_back(Code::PartialModel, message, fs::path(), std::move(absent));
}

StateDict mergedModel(const StateDict& live, const LoraConfig& config, const TargetModel& target,
                      const Arithmetic& arithmetic, Findings& findings) {
    // First all that would stop the adapter alone too, since later refusals recommend that.
    const std::vector<LoraItem> run = readLoraRun(live, config);
    const std::map<std::string, LoraFactors> factors = factorsByWrapper(run);
    requireRanks(factors, config);
    const std::vector<TrainedTokens> tokens = trainedTokensOf(run, config);
    BaseModel model(target, run, config);
    for (const LoraItem& entry : run) model.addFromRun(entry, findings);
    fitVocabulary(model, run, config, target, findings);

    refuseUnmergeable(run, config, target.base != nullptr);
    refuseNamelessHead(model, run, target);
    warnOfAbsentLayers(model, factors, config, findings);
    mergeTokens(model, tokens, config, findings);
    for (const auto& [weight, pair, layout, scale] :
         findTargets(model, factors, config, target.architecture.get())) {
        weight->source = withProduct(weight->source, *pair, layout, scale, arithmetic);
        weight->addends.insert(weight->addends.end(), pair->origins.begin(), pair->origins.end());
    }
    return model.finish(target.architecture.get());
}

}  // namespace

void refuseUnmergeable(const std::vector<LoraItem>& run, const LoraConfig& config, bool hasBase) {
    for (const auto& [item, name, training] : run) {
        if (name.role == LoraName::Role::Magnitude) throwUnmergeable("A DoRA adapter (" + item.name + ")");
        if (name.role == LoraName::Role::Bias) throwUnmergeable("A LoRA variant with " + item.name);
    }
    if (config.isSet("use_dora")) throwUnmergeable("A DoRA adapter");
    if (config.isSet("use_qalora")) throwUnmergeable("A QALoRA adapter");
    for (const std::string_view key :
         {"layer_replication", "alora_invocation_tokens", "arrow_config", "use_bdlora"}) {
        if (!member(config.json(), key).empty()) throwUnmergeable(fmt::format("An adapter with {}", key));
    }
    if (const auto method = config.changeToBase(); method && hasBase) {
        throw Error(
            Code::CannotMerge,
            "The adapter changed its base when it was initialised ({}), so it cannot be merged into "
            "another. If the run saved its frozen weights, give no base, and put the model's config.json "
            "and tokenizer beside the checkpoint. Otherwise merge it in PEFT.",
            *method);
    }
}

Transform mergeAdapter(const LoraConfig& config, const TargetModel& target, const ArithmeticChoice& choice) {
    const auto apply = [config, target, choice](const StateDict& live, Findings& findings) {
        if (config.isDerived()) findings.push_back(noteOnDerivedConfig(config));
        if (!choice.whyNotLibtorch.empty()) {
            findings.emplace_back(
                Code::PlainArithmetic,
                fmt::format("The merge is computed with plain loops, whose last bit of fp32 may differ "
                            "from libtorch's. libtorch is not used because {}.",
                            choice.whyNotLibtorch));
        }
        return mergedModel(live, config, target, choice.arithmetic, findings);
    };
    return {
        fmt::format("merge with {} the adapter of {}", choice.arithmetic.name(), formatJson(config.json())),
        apply};
}

}  // namespace lens
