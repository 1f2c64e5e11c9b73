#pragma once

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/rank_set.h"

namespace lens::deepspeed {

/// Reports stage 3 shards that agree with each other on a step which is not the model file's. Below stage 3,
/// the 16-bit copy shows that for certain.
void holdShardsAgainstStep(const ModelRank& rank, const RankSet& shards);

}  // namespace lens::deepspeed
