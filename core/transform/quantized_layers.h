#pragma once

#include "core/transform/state_dict.h"

namespace lens {

/// Throws if a layer's codes are kept while something that decodes them is left out.
void refusePartedCodes(const StateDict& kept, const std::vector<const Item*>& leftOut);

}  // namespace lens
