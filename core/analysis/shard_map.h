#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/values/shard_map.h"

namespace lens {

/// Reads no file. `findings` say which files are damaged.
std::vector<ShardBar> mapShards(const Checkpoint& checkpoint, const Findings& findings, const Job& job);

}  // namespace lens
