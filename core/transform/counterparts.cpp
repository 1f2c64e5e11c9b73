#include "core/transform/counterparts.h"

#include <algorithm>

#include "core/transform/publish.h"

namespace lens {

std::optional<StateDict> respelledFor(const Checkpoint& other, const Checkpoint& checkpoint) {
    const auto isInOther = [&](const Tensor& tensor) {
        const Tensor* counterpart = other.findOrTied(tensor.name);
        return counterpart != nullptr && counterpart->weights().shape() == tensor.weights().shape();
    };
    if (std::ranges::all_of(checkpoint.tensors, isInOther)) return std::nullopt;

    StateDict items = weightsWithDroppedTies(checkpoint);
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
