#pragma once

#include "core/layouts/family.h"

/// Plain weights: a torch or safetensors file, or the shards that an index names.
namespace lens::plain {

/// Any file, or a folder with the weights of one model. A shard stands for its index.
Match recognise(const fs::path& path);

Contents read(Reading& reading, const Location& location, const OpenOptions& options);

}  // namespace lens::plain
