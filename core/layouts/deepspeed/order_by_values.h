#pragma once

#include <vector>

#include "core/layouts/deepspeed/experts.h"
#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/rank_set.h"

namespace lens::deepspeed {

/// All members of a flat group, of which the files name only the `first`, if any. Every holder must be
/// readable. Throws if the values do not settle the order.
NamedShapes completeByValues(const ModelRank& rank, const RankSet& shards, const Experts& experts,
                             size_t group, const std::vector<int>& holders, NamedShapes first);

}  // namespace lens::deepspeed
