#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/formats/model_config.h"
#include "core/transform/lora.h"
#include "core/transform/lora_derived_config.h"
#include "core/transform/lora_targets.h"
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

void requireRoomFor(const TrainedTokens& tokens, const Item& weight) {
    const Shape& shape = weight.source->shape();
    const Shape& rows = tokens.entry->item.source->shape();
    const auto isRow = [&](int64_t index) { return index >= 0 && index < shape[0]; };
    if (shape.size() == 2 && shape[1] == rows[1] && std::ranges::all_of(tokens.indices, isRow)) return;
    throw Error(
        Code::WrongBase,
        "The trained tokens ({}) do not fit {}, of the shape {}. Supply the base that they were trained on.",
        formatShape(rows), weight.name, formatShape(shape));
}

/// Unlike LoRA's factors, the input embedding's trained rows also count for all that is tied to it.
void mergeTokens(BaseModel& model, const std::vector<TrainedTokens>& all) {
    const auto hasOwnRows = [&all](const Item& weight) {
        return std::ranges::any_of(all, [&](const TrainedTokens& tokens) {
            return !tokens.followsInput && tokens.entry->name.merged == weight.name;
        });
    };
    SourcePtr mergedInput;
    for (const TrainedTokens& tokens : all) {
        const Item& rows = tokens.entry->item;
        Item& weight = model.adaptable(tokens.entry->name.merged);
        if (weight.source == mergedInput) continue;
        requireRoomFor(tokens, weight);
        const SourcePtr frozen = weight.source;
        const SourcePtr merged = withRows(frozen, tokens.indices, rows.source);
        for (Item& item : model.items()) {
            if (&item != &weight && !(tokens.isInput && item.source == frozen && !hasOwnRows(item))) continue;
            item.source = merged;
            item.addends.push_back(rows.origin);
        }
        if (tokens.isInput) mergedInput = merged;
    }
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
    mergeTokens(model, tokens);
    for (const auto& [weight, pair, layout, scale] :
         findTargets(model, factors, config, target.architecture.get())) {
        weight->source = withProduct(weight->source, *pair, layout, scale, arithmetic);
        weight->addends.insert(weight->addends.end(), pair->origins.begin(), pair->origins.end());
    }
    return std::move(model.items());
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
        throwUnmergeable(fmt::format(
            "An adapter that changed its base when it was initialised ({}), and is given another,", *method));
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
