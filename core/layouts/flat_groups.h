#pragma once

#include "core/layouts/experts.h"
#include "core/layouts/model_part.h"
#include "core/layouts/rank_set.h"

namespace lens {

/// ZeRO-1, ZeRO-2 and BF16_Optimizer: each group is one flat buffer, cut into a shard per rank.
void addFlatGroupMasters(const ModelPart& part, RankSet& ranks, const Experts& experts);

/// A buffer from one source per rank; `rankHas` gives null for a rank without it. A lost rank gives a missing
/// piece. Empty if a readable rank lacks it, as with moments that were never saved.
std::vector<SourcePtr> collectShards(const RankSet& ranks, const std::vector<int>& holders,
                                     const std::vector<int64_t>& lengths,
                                     const std::function<SourcePtr(int rank)>& rankHas);

}  // namespace lens
