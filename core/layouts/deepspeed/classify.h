#pragma once

#include <vector>

#include "core/layouts/deepspeed/model_rank.h"

namespace lens::deepspeed {

/// Tells parameters, frozen parameters and buffers apart, once all pipeline stages have added their masters.
/// `mastersAreNamed`: every trained parameter has a master, so that one without is frozen.
void classify(const std::vector<ModelRank>& pipelineStages, bool mastersAreNamed);

}  // namespace lens::deepspeed
