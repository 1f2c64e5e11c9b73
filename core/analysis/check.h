#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/values/overview.h"

namespace lens {

/// Reads everything. Returns the findings of opening and its own, worst first; any error among them is a
/// failure. `keep` gets the exact measures that it took on the way, so that nobody need read the weights
/// again.
Findings check(const Checkpoint& checkpoint, Job& job,
               const std::function<void(const std::vector<TensorMeasures>&)>& keep = nullptr);

}  // namespace lens
