#include "core/transform/counterparts.h"

#include <algorithm>

#include "core/transform/publish.h"

namespace lens {
namespace {

/// "state_dict." in a trainer's file, and else nothing.
std::string prefixOfWeights(const Checkpoint& checkpoint) {
    const SavedModel* main = checkpoint.mainModel();
    return main != nullptr ? main->name + '.' : "";
}

/// Nothing unless more names are shared that way.
std::optional<StateDict> underKeyOf(const Checkpoint& other, const Checkpoint& checkpoint, StateDict items) {
    const std::string own = prefixOfWeights(checkpoint);
    const std::string others = prefixOfWeights(other);
    const auto isShared = [&](const Item& item) { return other.findOrTied(item.name) != nullptr; };
    const auto sharedBefore = std::ranges::count_if(items, isShared);
    for (Item& item : items) {
        if (!item.name.starts_with(own)) continue;
        std::string name = others + item.name.substr(own.size());
        if (checkpoint.tensors.find(name) == nullptr) item.name = std::move(name);
    }
    if (std::ranges::count_if(items, isShared) <= sharedBefore) return std::nullopt;
    return items;
}

}  // namespace

std::optional<StateDict> respelledFor(const Checkpoint& other, const Checkpoint& checkpoint) {
    const auto isInOther = [&](const Tensor& tensor) {
        const Tensor* counterpart = other.findOrTied(tensor.name);
        return counterpart != nullptr && counterpart->weights().shape() == tensor.weights().shape();
    };
    const auto isInThis = [&](const Tensor& tensor) { return checkpoint.findOrTied(tensor.name) != nullptr; };
    if (std::ranges::all_of(checkpoint.tensors, isInOther) && std::ranges::all_of(other.tensors, isInThis))
        return std::nullopt;

    StateDict items = weightsWithDroppedTies(checkpoint);
    if (prefixOfWeights(checkpoint) != prefixOfWeights(other)) {
        if (auto rekeyed = underKeyOf(other, checkpoint, items)) return rekeyed;
    }
    for (const Checkpoint* side : {&checkpoint, &other}) {
        const Json config = configOf(*side);
        const ArchitecturePtr architecture = architectureFor(config, outlineOf(items));
        if (!architecture || architecture->spelling.rules.empty()) continue;
        ShapesByName names;
        for (const Tensor& tensor : other.tensors) names.emplace(tensor.name, tensor.weights().shape());
        return spelledLike(std::move(items), names, *architecture, config);
    }
    return std::nullopt;
}

}  // namespace lens
