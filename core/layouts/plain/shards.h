// A sharded model is an index and the files that it names. None of them is the model on its own.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/layouts/reading.h"

namespace lens::plain {

/// The tensors that an index promises, by the name of their file.
using ShardContents = std::map<std::string, std::vector<std::string>>;

ShardContents readIndex(const fs::path& index);

/// The index beside a shard, if there is one and it names the shard.
std::optional<fs::path> indexNaming(const fs::path& shard);

/// Distrusts a file that was opened on its own, if its name, the name that it was saved under, or an index
/// beside it shows it to be a shard.
void reportLoneShard(Reading& reading, const fs::path& file, const std::string& savedName,
                     const TensorTable& tensors);

/// Distrusts an index that leaves out a shard which lies beside it, numbered like its own.
void reportUnlistedShards(Reading& reading, const fs::path& index, const ShardContents& shards);

}  // namespace lens::plain
