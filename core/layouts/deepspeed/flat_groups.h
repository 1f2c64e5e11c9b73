#pragma once

#include "core/layouts/deepspeed/experts.h"
#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/rank_set.h"

namespace lens::deepspeed {

/// The masters of ZeRO-1, ZeRO-2 and BF16_Optimizer. Returns the number of expert-parallel ranks.
int addFlatGroupMasters(const ModelRank& rank, RankSet& shards, const Experts& experts);

}  // namespace lens::deepspeed
