#include "core/layouts/stated_sizes.h"

#include <algorithm>

#include "core/base/error.h"

namespace lens {

/// Only where every model agrees: an embedding may be narrower than the layers, and a part of a model with
/// several may have sizes that no config states.
std::vector<StatedSizes::Length> StatedSizes::lengthsOf(const std::string& name, const Shape& shape) const {
    if (shape.empty() || config_.contains("quantization_config")) return {};
    if (isEndName(name)) return {{0, "vocab_size", sizes_.vocabulary}};
    const std::optional<size_t> hidden = hiddenAxisOf(name);
    if (!hidden || hasInnerModels(config_)) return {};
    if (shape.size() == 1) return {{0, "hidden_size", sizes_.hidden}};

    const std::optional<int64_t> width = sizeAt(config_, "intermediate_size");
    const bool isOfDenseMlp = name.ends_with(".mlp.up_proj.weight") ||
                              name.ends_with(".mlp.gate_proj.weight") ||
                              name.ends_with(".mlp.down_proj.weight");
    if (!width || !isOfDenseMlp || shape.size() != 2) return {};
    return {{*hidden, "hidden_size", sizes_.hidden}, {1 - *hidden, "intermediate_size", {*width}}};
}

std::string StatedSizes::shortfallOf(const std::string& name, const Shape& shape) const {
    for (const auto& [axis, key, allowed] : lengthsOf(name, shape)) {
        if (!allowed.empty() && shape[axis] < std::ranges::min(allowed))
            return fmt::format("sets {} to {}, but {} has only {}", key, allowed[0], name,
                               formatShape(shape));
    }
    return {};
}

std::vector<size_t> StatedSizes::confirmedAxesOf(const std::string& name, const Shape& shape) const {
    std::vector<size_t> axes;
    for (const auto& [axis, key, allowed] : lengthsOf(name, shape)) {
        if (std::ranges::count(allowed, shape[axis]) > 0) axes.push_back(axis);
    }
    return axes;
}

Json configOrNull(const fs::path& file) {
    try {
        return file.empty() ? Json() : readJsonFile(file);
    } catch (const Error&) {
        return nullptr;
    }
}

}  // namespace lens
