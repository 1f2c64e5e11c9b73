#pragma once

#include <string>
#include <vector>

#include "core/base/job.h"
#include "core/model/checkpoint.h"

namespace lens {

/// Opens anything a user would point at. Damage becomes findings; it throws only if nothing can be listed.
CheckpointPtr openCheckpoint(const fs::path& path, const OpenOptions& options, Job& job);

}  // namespace lens
