#pragma once

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/rank_set.h"

namespace lens::deepspeed {

/// Adds the names of `module`. Only buffers have data there; parameters are empty placeholders.
void addStage3Module(const ModelRank& rank);

/// From the optimizer's files, or from NVMe swap files.
void addStage3Masters(const ModelRank& rank, RankSet& shards);

/// How many elements of a parameter each rank has, padding included.
int64_t stripeLengthOf(const Shape& shape, int64_t dataRanks);

/// The same for a whole sub-group.
int64_t bufferLengthOf(const NamedShapes& members, int dataRanks);

}  // namespace lens::deepspeed
