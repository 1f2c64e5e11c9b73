#include "core/transform/lora_base.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/formats/model_config.h"
#include "core/model/derived.h"
#include "core/numeric/cast.h"
#include "core/transform/names.h"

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

}  // namespace

BaseModel BaseModel::assemble(const Checkpoint* base, const std::vector<LoraItem>& run, Findings& findings) {
    BaseModel model(base);
    if (base != nullptr) model.addBase();
    for (const auto& [item, name] : run) {
        if (!name.isAdapterPart() && name.role != LoraName::Role::Replaced)
            model.addFromRun(*item, name, findings);
    }
    return model;
}

Item& BaseModel::weightOf(const std::string& module) {
    if (Item* weight = find(module + ".weight")) return *weight;
    if (base_ != nullptr) throwNotInBase(module + ".weight");
    throw Error(Code::WrongBase,
                "The checkpoint has an adapter for {}, but not its frozen weight. Supply the base model.",
                module);
}

void BaseModel::addBase() {
    Draft draft = draftOf(*base_, State::Weights);
    draft.apply(stripWrappers());
    for (Item& item : draft.items) add(std::move(item));
    for (const Tie& tie : base_->ties) {
        const Item* owner = find(tie.owner);
        const bool wasDropped = base_->tensors.find(tie.alias) == nullptr;
        if (owner != nullptr && wasDropped) add({tie.alias, owner->source, owner->origin});
    }
}

void BaseModel::addFromRun(const Item& item, const LoraName& name, Findings& findings) {
    const bool isFrozen = wasFrozen(item, name);
    const bool isUnusable = item.origin->quantized || (isFrozen && item.source->firstLoss() != nullptr);
    if (base_ != nullptr && isUnusable) return;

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
    indices_.emplace(item.name, items_.size());
    items_.push_back(std::move(item));
}

}  // namespace lens
