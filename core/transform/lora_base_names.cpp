#include "core/transform/lora_base_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"

namespace lens {
namespace {

/// Under their names in the merged model. An adapter shows only the name of its weight.
ShapesByName shapesShownBy(const std::vector<LoraItem>& run, const LoraConfig& config) {
    ShapesByName shapes;
    for (const auto& [item, name, training] : run) {
        shapes.emplace(name.merged, Shape());
        if (!name.isAdapterPart()) shapes[name.merged] = item.source->shape();
        if (!name.isFactor()) continue;
        for (const std::string& parameter : config.parametersTargetedIn(name.module))
            shapes.emplace(parameter, Shape());
    }
    return shapes;
}

/// A trainer saves either all of a run's frozen weights, or none.
bool hasAllFrozenWeights(const std::vector<LoraItem>& run, const LoraConfig& config) {
    const auto isOwnFrozenWeight = [&](const LoraItem& entry) {
        return entry.name.role == LoraName::Role::BaseLayer && entry.training == LoraItem::Training::Frozen &&
               !config.beside.holds(*entry.item.origin);
    };
    const auto isUnusable = [](const LoraItem& entry) {
        return entry.item.origin->quantized || entry.item.source->firstLoss() != nullptr;
    };
    return !isSavedAdapter(run) && std::ranges::any_of(run, isOwnFrozenWeight) &&
           std::ranges::none_of(run, isUnusable);
}

/// A base of another type than the run's own config is simply wrong.
bool isUntranslated(const TargetModel& target) {
    const std::string type = typeIn(target.config);
    if (type.empty() || (target.architecture && !target.architecture->isOpaque)) return false;
    const std::string basesType = typeIn(configOf(*target.base));
    return basesType.empty() || basesType == type;
}

}  // namespace

BaseNames::BaseNames(const TargetModel& target, const std::vector<LoraItem>& run, const LoraConfig& config)
    : target_(target) {
    if (!target.base) return;
    const ShapesByName shown = shapesShownBy(run, config);
    text_ = TextModel::of(target, run);
    tensors_ = text_ ? text_->basesTensors(shown) : target.baseSpelledLike(shown);
    isUntranslated_ = isUntranslated(target);
    isRunWhole_ = hasAllFrozenWeights(run, config);
    if (!isUntranslated_ || !isRunWhole_ || !target.architecture) return;

    // The names that both have are still compared, which shows that it is the right base.
    const auto isShared = [&](const Item& item) { return shown.contains(item.name); };
    const auto isQuantized = [](const Item& item) { return item.origin->quantized; };
    runStandsAlone_ = std::ranges::any_of(tensors_, isShared) && std::ranges::none_of(tensors_, isQuantized);
    if (runStandsAlone_) std::erase_if(tensors_, std::not_fn(isShared));
}

bool BaseNames::mayHide(const LoraName& trained) const {
    if (!isUntranslated_ || runStandsAlone_) return false;
    if (const ArchitecturePtr& known = target_.architecture) {
        const std::string module = parentOf(trained.merged);
        return known->hasPlaceFor(trained.merged) && module != parentOf(known->classifier) &&
               module != parentOf(known->head);
    }
    // A new module is added around a model's layers, not inside them.
    static const Patterns kInALayer({R"(.*\.\d+\..*\.)"});
    return trained.role == LoraName::Role::Replacement && kInALayer.matches(trained.merged);
}

void BaseNames::throwNotInBase(const std::string& name) const {
    const fs::path& path = target_.base->location.path;
    if (!isUntranslated_) {
        throw Error(Code::WrongBase,
                    "The base, {}, has no {}. Supply the model that the adapter was trained on.",
                    path.string(), name)
            .inFile(path);
    }
    Finding refusal(
        Code::CannotMerge,
        fmt::format(
            "The run needs {}, and {} has nothing of that name. The base may be right: a model of the "
            "type '{}' can be saved under other names than it is trained under, and Shardlens cannot "
            "translate them. Merge it in PEFT.",
            name, path.string(), typeIn(target_.config)),
        path, {name});
    if (isRunWhole_) {
        refusal.details.emplace_back(
            "The run has its own frozen weights, so it also merges with no base, if the model's config.json "
            "and tokenizer are beside the checkpoint.");
    }
    throw Error(std::move(refusal));
}

}  // namespace lens
