#include "core/layouts/torch/last_rank.h"

#include <algorithm>

#include "core/formats/model_config.h"
#include "core/values/place.h"

namespace lens::torch {
namespace {

/// The lengths that a config allows one dimension of a tensor: one for each of its inner models.
struct StatedLength {
    size_t axis = 0;
    std::string_view key;
    std::vector<int64_t> lengths;
};

Json configOrNull(const fs::path& file) {
    try {
        return file.empty() ? Json() : readJsonFile(file);
    } catch (const Error&) {
        return nullptr;  // opening warns of it
    }
}

/// Only where every model agrees: an embedding may be narrower than the layers, and a part of a model with
/// several may have sizes that no config states.
std::vector<StatedLength> statedLengthsOf(const Extent& tensor, const Json& config, const ModelSizes& sizes) {
    if (isEndName(tensor.name)) return {{0, "vocab_size", sizes.vocabulary}};
    const std::optional<size_t> hidden = hiddenAxisOf(tensor.name);
    if (!hidden || hasInnerModels(config) || config.contains("quantization_config")) return {};
    if (tensor.shape.size() == 1) return {{0, "hidden_size", sizes.hidden}};

    const std::optional<int64_t> width = sizeAt(config, "intermediate_size");
    const bool isOfDenseMlp =
        tensor.name.ends_with(".mlp.up_proj.weight") || tensor.name.ends_with(".mlp.down_proj.weight");
    if (!width || !isOfDenseMlp || tensor.shape.size() != 2) return {};
    return {{*hidden, "hidden_size", sizes.hidden}, {1 - *hidden, "intermediate_size", {*width}}};
}

/// As under pipeline parallelism. Empty if none is known to lack.
std::string lackOfLayers(const std::vector<Extent>& tensors, const Json& config) {
    int layers = 0;
    for (const Extent& tensor : tensors) {
        if (tensor.name.find("lora_") != std::string::npos) return {};  // an adapter may leave layers out
        layers = std::max(layers, Place::of(tensor.name).layer + 1);
    }
    const int64_t stated = sizeAt(config, "num_hidden_layers").value_or(0);
    if (layers == 0 || layers >= stated) return {};
    return fmt::format("num_hidden_layers to {}, but the shards have {}", stated, layers);
}

}  // namespace

void proveLastRank(Reading& reading, const std::vector<Extent>& tensors, const fs::path& configFile,
                   const fs::path& nextFile) {
    const Json config = configOrNull(configFile);
    const ModelSizes sizes = sizesInConfig(config);
    std::string lack = lackOfLayers(tensors, config);
    bool isProven = false;
    for (const Extent& tensor : tensors) {
        for (const auto& [axis, key, lengths] : statedLengthsOf(tensor, config, sizes)) {
            if (lengths.empty() || axis >= tensor.shape.size()) continue;
            if (lack.empty() && tensor.shape[axis] < std::ranges::min(lengths)) {
                lack = fmt::format("{} to {}, but the pieces of {} reach only {}", key, lengths[0],
                                   tensor.name, formatShape(tensor.shape));
            }
            // A rank after the one that has the end of a cut would have nothing, or a replica.
            const bool endsInLastRank = !tensor.cornerOfLastRank.empty() && tensor.cornerOfLastRank[axis] > 0;
            isProven = isProven || (endsInLastRank && std::ranges::count(lengths, tensor.shape[axis]) > 0);
        }
    }

    if (!lack.empty()) {
        const std::string message =
            fmt::format("{} sets {}. So the last ranks' shards are missing, from {} on; copy them there. "
                        "Or else the config is another model's.",
                        configFile.string(), lack, nextFile.string());
        reading.distrust({Code::MissingRank, message, nextFile});
    } else if (!isProven) {
        const std::string message = fmt::format(
            "It cannot be proven that no last rank is missing: these shards record neither shapes nor the "
            "number of ranks, and {}. If the run wrote {}, the tensors here are too small. Check their "
            "shapes.",
            configFile.empty() ? "there is no config.json beside them" : "config.json does not settle it",
            nextFile.filename().string());
        reading.report({Code::UnprovenShapes, message});
        reading.cannotProve("that no last rank's shards are missing");
    }
}

}  // namespace lens::torch
