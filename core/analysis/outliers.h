#pragma once

#include <span>

#include "core/model/checkpoint.h"
#include "core/values/overview.h"

namespace lens {

/// Trained tensors whose values are of quite another size than those of the same role in other layers.
Findings findOutliers(const Checkpoint& checkpoint, std::span<const TensorMeasures> measures);

}  // namespace lens
