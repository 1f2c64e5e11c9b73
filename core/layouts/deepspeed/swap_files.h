#pragma once

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/optimizer_file.h"

namespace lens::deepspeed {

/// One state of a sub-group that was offloaded to NVMe: `length` elements of a headerless file, which lies
/// near that rank's `optimizerFile`. Null for a moment that was not saved.
SourcePtr readSwapFile(const ModelRank& rank, const fs::path& optimizerFile, int dataRank,
                       const FlatShard& shard, State state, int64_t length);

}  // namespace lens::deepspeed
