#pragma once

#include <span>

#include "core/model/checkpoint.h"
#include "core/values/overview.h"

namespace lens {

/// What the measures of a checkpoint's tensors say about its training, worst first. Samples can show NaN and
/// outliers; the rest needs whole tensors.
Findings judgeHealth(const Checkpoint& checkpoint, std::span<const TensorMeasures> measures);

}  // namespace lens
