#pragma once

#include <string>
#include <string_view>

#include "core/base/shape.h"

namespace lens {

/// Where a tensor's name puts it in a model. "model.layers.3.mlp.experts.5.up.weight" is in layer 3 of the
/// stack "model.layers", in expert 5, and has the role "mlp.experts.*.up.weight".
struct Place {
    static Place of(std::string_view name);

    bool isInLayer() const { return layer >= 0; }
    /// As in a model with just one mixture: "moe.experts.5.up.weight".
    bool isInStackOfExperts() const { return isInLayer() && stack.ends_with("experts"); }
    int anyExpert() const { return isInStackOfExperts() ? layer : expert; }

    std::string stack;
    int layer = -1;
    int expert = -1;
    std::string role;  // outside the layers, the whole name
};

/// How many experts a tensor stacks along its first dimension, as transformers 5 saves them; zero for any
/// other.
int64_t expertsStackedIn(std::string_view name, const Shape& shape);

}  // namespace lens
