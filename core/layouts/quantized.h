#pragma once

#include <string_view>

#include "core/formats/json.h"
#include "core/model/tensor.h"

namespace lens {

/// Marks the codes of any quantization scheme, and all that is needed to decode them. `config` is the model's
/// config.json, or null.
void markQuantized(TensorTable& tensors, const Json& config);

/// The layer that a tensor is part of: "fc" for "fc.qweight", "fc.weight.absmax" and
/// "fc.input_quantizer.amax".
std::string_view layerOf(std::string_view name);

bool isScaleName(std::string_view name);
bool isBiasName(std::string_view name);

/// Of the tensors that are marked, those that stand for a weight, as against its scales and tables.
bool holdsCodes(const Tensor& tensor);

}  // namespace lens
