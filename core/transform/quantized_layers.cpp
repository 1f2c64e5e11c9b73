#include "core/transform/quantized_layers.h"

#include <map>
#include <set>
#include <string_view>

#include "core/base/error.h"
#include "core/layouts/quantized.h"

namespace lens {
namespace {

/// What a selection does to the quantized tensors of one layer.
struct LayerSelection {
    int tensors = 0;
    bool hasCodes = false;
    const Item* keptCodes = nullptr;
    const Item* leftOut = nullptr;
};

[[noreturn]] void throwParted(const Item& codes, const Item& companion) {
    throw Error(Code::BadSelection,
                "{} holds quantized codes, which mean nothing without {}. Keep both, or leave out both.",
                codes.name, companion.name)
        .onTensors({codes.name, companion.name});
}

}  // namespace

void refusePartedCodes(const StateDict& kept, const std::vector<const Item*>& leftOut) {
    std::map<std::string_view, LayerSelection> layers;
    const auto add = [&layers](const Item& item, bool isKept) {
        if (!item.origin->quantized) return;
        LayerSelection& layer = layers[layerOf(item.origin->name)];
        ++layer.tensors;
        if (!isKept) layer.leftOut = &item;
        if (!holdsCodes(*item.origin)) return;
        layer.hasCodes = true;
        if (isKept) layer.keptCodes = &item;
    };
    for (const Item& item : kept) add(item, true);
    for (const Item* item : leftOut) add(*item, false);

    // Codes that are alone in their layer have their scales elsewhere, and any stray scale may be theirs.
    const Item* loneCodes = nullptr;
    const Item* strayScale = nullptr;
    for (const auto& [name, layer] : layers) {
        if (layer.keptCodes != nullptr && layer.leftOut != nullptr)
            throwParted(*layer.keptCodes, *layer.leftOut);
        if (layer.keptCodes != nullptr && layer.tensors == 1) loneCodes = layer.keptCodes;
        if (layer.leftOut != nullptr && !layer.hasCodes) strayScale = layer.leftOut;
    }
    if (loneCodes != nullptr && strayScale != nullptr) throwParted(*loneCodes, *strayScale);
}

void refusePlainWeightsOnCodes(const StateDict& run, const StateDict& base) {
    std::set<std::string_view> quantizedLayers;
    for (const Item& item : base) {
        if (item.origin->quantized && holdsCodes(*item.origin)) quantizedLayers.insert(layerOf(item.name));
    }
    for (const Item& item : run) {
        if (item.origin->quantized || isBiasName(item.name) || !quantizedLayers.contains(layerOf(item.name)))
            continue;
        throw Error(Code::WrongBase,
                    "The run has {} as plain values, but in the base that layer is quantized, and its scales "
                    "would be applied to them. Supply the unquantized model.",
                    item.name)
            .onTensors({item.name});
    }
}

}  // namespace lens
