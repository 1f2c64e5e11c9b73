#pragma once

#include "core/transform/state_dict.h"

namespace lens {

/// Throws if a layer's codes are kept while something that decodes them is left out.
void refusePartedCodes(const StateDict& kept, const std::vector<const Item*>& leftOut);

/// Throws if filling the run's gaps from the base would leave a layer half quantized.
void refusePlainWeightsOnCodes(const StateDict& run, const StateDict& base);

}  // namespace lens
