#include "core/transform/lora_base.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/formats/model_config.h"
#include "core/layouts/quantized.h"
#include "core/model/derived.h"
#include "core/numeric/cast.h"

namespace lens {
namespace {

/// A plain file does not say what was frozen, but PEFT never trains the weight that it wraps.
bool wasFrozen(const Item& item, const LoraName& name) {
    const bool isWrappedWeight = name.role == LoraName::Role::BaseLayer && name.merged.ends_with(".weight");
    return item.origin->kind == TensorKind::Frozen || (isWrappedWeight && item.origin->group < 0);
}

/// Only a module that was replaced whole, such as a head for a larger vocabulary, may change its shape.
Finding judgeOtherShape(const Item& item, const LoraName& name, const Item& inBase) {
    const std::string fault =
        fmt::format("{} has the shape {} in the checkpoint, and {} in the base.", name.merged,
                    formatShape(item.source->shape()), formatShape(inBase.source->shape()));
    if (name.role != LoraName::Role::Replacement) {
        throw Error(Code::WrongBase, "{} Supply the model that the adapter was trained on.", fault)
            .onTensors({name.merged});
    }
    return {Code::Resized,
            fault + " The trained one is kept; make sure that config.json fits it.",
            {},
            {name.merged}};
}

[[noreturn]] void throwQuantized(std::string_view layer) {
    throw Error(Code::WrongBase,
                "The base weight of {} is quantized, so nothing that was trained can go into it. Supply the "
                "unquantized model.",
                layer);
}

}  // namespace

BaseModel BaseModel::assemble(const TargetModel& target, const std::vector<LoraItem>& run,
                              Findings& findings) {
    BaseModel model(target.base.get());
    std::vector<std::string> names;
    names.reserve(run.size());
    for (const LoraItem& entry : run) names.push_back(entry.name.merged);
    if (target.base) model.addBase(target.baseSpelledLike(names));
    for (const auto& [item, name] : run) {
        if (!name.isAdapterPart() && name.role != LoraName::Role::Replaced)
            model.addFromRun(*item, name, findings);
    }
    return model;
}

Item& BaseModel::weightOf(const std::string& module) {
    if (quantizedLayers_.contains(module)) throwQuantized(module);
    if (Item* weight = find(module + ".weight")) {
        if (!isFloating(weight->source->dtype()) || sizeOf(weight->source->dtype()) < 2)
            throwQuantized(module);
        return *weight;
    }
    if (base_ != nullptr) throwNotInBase(module + ".weight");
    throw Error(Code::WrongBase,
                "The checkpoint has an adapter for {}, but not its frozen weight. Supply the base model.",
                module);
}

void BaseModel::addBase(StateDict items) {
    for (Item& item : items) add(std::move(item));
    for (const Item& item : items_) baseLayers_.emplace(layerOf(item.name));
}

void BaseModel::addFromRun(const Item& item, const LoraName& name, Findings& findings) {
    const bool isFrozen = wasFrozen(item, name);
    if (base_ != nullptr) {
        if (item.origin->quantized) return leaveToBase(item, name);
        if (isFrozen && item.source->firstLoss() != nullptr) return;
        const std::string layer(layerOf(name.merged));
        if (quantizedLayers_.contains(layer) && !isBiasName(name.merged)) {
            if (!isFrozen) throwQuantized(layer);
            return;
        }
    }

    const Item renamed{name.merged, item.source, item.origin};
    if (Item* known = find(name.merged)) {
        if (known->source->shape() != item.source->shape())
            findings.push_back(judgeOtherShape(item, name, *known));
        if (!isFrozen) *known = renamed;
        return;
    }
    if (base_ == nullptr || !isFrozen) return add(renamed);

    // A base leaves out a tied head, and its config may leave out a tie that is the architecture's default.
    if (const Item* embedding = embeddingEqualTo(renamed))
        return add({name.merged, embedding->source, embedding->origin});
    if (!item.origin->isAlias()) throwNotInBase(name.merged);
    add(renamed);
}

void BaseModel::leaveToBase(const Item& item, const LoraName& name) const {
    if (item.origin->group >= 0) {
        throw Error(Code::CannotMerge,
                    "The run trained {}, which belongs to its own quantized weights and fits no other base. "
                    "Merge it in PEFT.",
                    name.merged);
    }
    if (holdsCodes(*item.origin) && !baseLayers_.contains(std::string(layerOf(name.merged))))
        throwNotInBase(name.merged);
}

const Item* BaseModel::embeddingEqualTo(const Item& head) const {
    const DType dtype = head.source->dtype();
    if (!isHeadName(head.name) || !isCastTarget(dtype)) return nullptr;
    for (const Item& item : items_) {
        if (!isEmbeddingName(item.name) || item.source->shape() != head.source->shape()) continue;
        return sampleOf(*item.source, dtype) == sampleOf(*head.source, dtype) ? &item : nullptr;
    }
    return nullptr;
}

void BaseModel::throwNotInBase(const std::string& name) const {
    const fs::path& path = base_->location.path;
    throw Error(Code::WrongBase, "The base, {}, has no {}. Supply the model that the adapter was trained on.",
                path.string(), name)
        .inFile(path);
}

Item* BaseModel::find(const std::string& name) {
    const auto entry = indices_.find(name);
    return entry != indices_.end() ? &items_[entry->second] : nullptr;
}

void BaseModel::add(Item item) {
    if (holdsCodes(*item.origin)) quantizedLayers_.emplace(layerOf(item.name));
    indices_.emplace(item.name, items_.size());
    items_.push_back(std::move(item));
}

}  // namespace lens
