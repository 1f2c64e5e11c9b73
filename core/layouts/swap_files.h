#pragma once

#include "core/layouts/model_part.h"
#include "core/layouts/rank_set.h"

namespace lens {

/// One state of a sub-group that was offloaded to NVMe: `length` elements of a headerless file.
/// Null for a moment that was not saved.
SourcePtr readSwapFile(const ModelPart& part, const RankSet& ranks, int rank, const FlatShard& shard,
                       State state, int64_t length);

}  // namespace lens
