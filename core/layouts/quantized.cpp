// Every scheme has its own names, but all have one structure: a layer holds its weight as codes of a narrow
// type, and beside them whatever turns codes into numbers.
//
//     fp8            weight (fp8)          weight_scale_inv, input_scale
//     GPTQ, AWQ      qweight (int32)       scales, qzeros, g_idx
//     MXFP4          up_blocks (uint8)     up_scales
//     bitsandbytes   weight (any dtype)    weight.absmax, weight.quant_map
//
// So layers are judged, not names, and all of a quantized layer but its bias is marked. In doubt a tensor is
// marked: a copy is never wrong, and a cast may be.

#include "core/layouts/quantized.h"

#include <re2/re2.h>

#include <algorithm>
#include <string>
#include <unordered_map>
#include <unordered_set>

namespace lens {
namespace {

bool nameHas(std::string_view name, const RE2& pattern) {
    return RE2::PartialMatch({name.data(), name.size()}, pattern);
}

/// What follows the layer in a name.
std::string_view partOf(std::string_view name) {
    const std::string_view layer = layerOf(name);
    return layer.empty() ? name : name.substr(layer.size() + 1);
}

bool isNarrowFloat(DType dtype) {
    return isFloating(dtype) && sizeOf(dtype) == 1;
}

bool isCodeType(DType dtype) {
    if (isFloating(dtype)) return isNarrowFloat(dtype);
    return sizeOf(dtype) <= 4 && dtype != DType::Bool && dtype != DType::C32;
}

bool looksLikeCodes(const Tensor& tensor) {
    static const RE2 kOrdinaryBuffer("mask|index|_ids$");
    const Source& weights = tensor.weights();
    const std::string_view part = partOf(tensor.name);
    if (part == "W_q") return true;  // HQQ can pack its codes into floats
    if (!isCodeType(weights.dtype()) || isScaleName(tensor.name) || isBiasName(tensor.name)) return false;
    return part.ends_with("weight") || (weights.shape().size() >= 2 && !nameHas(part, kOrdinaryBuffer));
}

bool declaresQuantization(const Json& config) {
    for (const Json* model : {&config, &member(config, "text_config")}) {
        for (const std::string_view key : {"quantization_config", "compression_config", "quantization"}) {
            const Json& settings = member(*model, key);
            if (settings.is_object() && !settings.empty()) return true;
        }
    }
    return false;
}

/// What one layer holds, its biases apart.
class LayerParts {
public:
    void add(const Tensor& tensor) {
        const std::string_view part = partOf(tensor.name);
        const bool isWeight = part.find("weight") != std::string_view::npos;
        ++count_;
        if (isScaleName(tensor.name)) {
            hasScale_ = true;
            if (part.starts_with("weight.")) hasCodes_ = true;  // which may be packed into any dtype
        } else if (looksLikeCodes(tensor)) {
            hasCodes_ = true;
            if (isWeight && !isFloating(tensor.weights().dtype())) hasIntegerWeight_ = true;
            if (tensor.name.ends_with(".weight")) hasCodedWeight_ = true;
        } else if (tensor.weights().shape().size() >= 2) {
            hasMatrix_ = true;
            const bool isWideCodes = tensor.weights().dtype() == DType::I64 && !part.ends_with("_ids");
            if (isWeight || isWideCodes) hasWeightMatrix_ = true;
        }
    }

    bool isQuantized(bool isDeclared) const {
        const bool hasCompanions = count_ > 1;
        if (hasIntegerWeight_ || (hasCodedWeight_ && hasCompanions)) return true;
        if (hasCodes_) return hasScale_ || isDeclared;
        return isDeclared && ((hasWeightMatrix_ && hasCompanions) || (hasMatrix_ && hasScale_));
    }

private:
    int count_ = 0;
    bool hasScale_ = false;
    bool hasCodes_ = false;
    bool hasCodedWeight_ = false;
    bool hasIntegerWeight_ = false;
    bool hasMatrix_ = false;
    bool hasWeightMatrix_ = false;
};

bool isTrained(const Tensor& tensor) {
    return tensor.group >= 0;
}

void markQuantizedLayers(TensorTable& tensors, bool isDeclared) {
    const auto mayBePart = [](const Tensor& tensor) {
        return !isBiasName(tensor.name) && (!isTrained(tensor) || isScaleName(tensor.name));
    };
    std::unordered_map<std::string_view, LayerParts> layers;
    for (const Tensor& tensor : tensors) {
        if (mayBePart(tensor)) layers[layerOf(tensor.name)].add(tensor);
    }
    for (Tensor& tensor : tensors)
        tensor.quantized = mayBePart(tensor) && layers[layerOf(tensor.name)].isQuantized(isDeclared);
}

/// Some scales lie apart from any codes: those of a key-value cache, or all of them in a dict of their own.
/// Only where there is none at all are fp8 tensors plain numbers.
void markStrays(TensorTable& tensors, bool isDeclared) {
    const auto isScale = [](const Tensor& tensor) { return !isTrained(tensor) && isScaleName(tensor.name); };
    const auto isFp8 = [](const Tensor& tensor) { return isNarrowFloat(tensor.weights().dtype()); };
    const bool hasScaledFp8 = std::ranges::any_of(tensors, isFp8) && std::ranges::any_of(tensors, isScale);
    if (!isDeclared && !hasScaledFp8 && std::ranges::none_of(tensors, &Tensor::quantized)) return;
    for (Tensor& tensor : tensors) {
        if (isScale(tensor) || isFp8(tensor)) tensor.quantized = true;
    }
}

/// Tied names are stored once, and so in one dtype.
void markTiedNames(TensorTable& tensors) {
    std::unordered_set<const Source*> marked;
    for (const Tensor& tensor : tensors) {
        if (tensor.quantized) marked.insert(&tensor.weights());
    }
    for (Tensor& tensor : tensors) tensor.quantized = marked.contains(&tensor.weights());
}

}  // namespace

void markQuantized(TensorTable& tensors, const Json& config) {
    const bool isDeclared = declaresQuantization(config);
    const auto isSign = [](const Tensor& tensor) {
        return isCodeType(tensor.weights().dtype()) || tensor.name.ends_with("absmax");
    };
    if (!isDeclared && std::ranges::none_of(tensors, isSign)) return;
    markQuantizedLayers(tensors, isDeclared);
    markStrays(tensors, isDeclared);
    markTiedNames(tensors);
}

std::string_view layerOf(std::string_view name) {
    for (size_t start = 0;;) {
        const size_t end = name.find('.', start);
        const std::string_view word = name.substr(start, end - start);
        const bool opensPart =
            word == "weight" || word.ends_with("_quantizer") || word.ends_with("centroids");
        if (opensPart || end == std::string_view::npos) return name.substr(0, start > 0 ? start - 1 : 0);
        start = end + 1;
    }
}

bool isScaleName(std::string_view name) {
    static const RE2 kScale(R"((?i)(^|[._])([qw]?scales?|sf|scaling|absmax|amax|scb|codebooks?)($|[._\d]))");
    static const RE2 kDictOfScales(R"((^|\.)scales?\.)");
    static const RE2 kGainOfNorm(R"((?i)(norm|(^|[._])ln)\w*\.scale$)");
    return (nameHas(partOf(name), kScale) || nameHas(name, kDictOfScales)) && !nameHas(name, kGainOfNorm);
}

bool isBiasName(std::string_view name) {
    const std::string_view part = partOf(name);
    return part == "bias" || (part.ends_with("_bias") && !part.starts_with("weight"));
}

bool holdsCodes(const Tensor& tensor) {
    return tensor.quantized && (looksLikeCodes(tensor) || partOf(tensor.name) == "weight");
}

}  // namespace lens
