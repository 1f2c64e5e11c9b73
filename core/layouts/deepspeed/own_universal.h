#pragma once

#include <optional>

#include "core/layouts/deepspeed/rank_files.h"
#include "core/layouts/family.h"

namespace lens::deepspeed {

/// A universal checkpoint that Shardlens wrote, whose record leaves nothing to infer. Nothing if the files
/// are of any other checkpoint.
std::optional<Contents> readOwnUniversal(Reading& reading, const RankFiles& files);

}  // namespace lens::deepspeed
