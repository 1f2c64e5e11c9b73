// fp8 for serving: the projections in the language model's layers become codes and scales, and all else stays
// in bf16. The items have their published names.

#pragma once

#include "core/transform/target_model.h"
#include "core/values/precision.h"

namespace lens {

/// Throws, with the reason, if the table does not know the layers of that model.
void requireKnownLayers(const TargetModel& model);

/// Throws if the weight, whose shape may be a stack's, cannot be cut into whole blocks.
void requireWholeBlocks(const std::string& name, const Shape& shape);

/// Throws, with the reason, unless a server could load these tensors once they are quantized.
void requireQuantizable(const TargetModel& model, const std::vector<const Item*>& items, Scaling scaling);

bool becomesFp8(const Architecture& architecture, const Item& item);

/// Keeps a mean from rounding them to bf16 first.
Transform keepProjectionsPrecise(const ArchitecturePtr& architecture);

/// Puts each weight's scales right behind its codes.
Transform quantizeToFp8(const ArchitecturePtr& architecture, Scaling scaling);

/// The `quantization_config`, of the items before they are quantized.
Json quantizationConfigFor(const Architecture& architecture, const StateDict& items, Scaling scaling);

}  // namespace lens
