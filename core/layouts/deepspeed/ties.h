#pragma once

#include <vector>

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/two_spellings.h"
#include "core/model/checkpoint.h"

namespace lens::deepspeed {

/// Makes aliases of the names that `shared_params`, or a shared storage or a clone in `module`, ties to
/// another.
std::vector<Tie> resolveTies(const ModelRank& rank, const Respellings& respellings);

}  // namespace lens::deepspeed
