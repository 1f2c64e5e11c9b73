#pragma once

#include "core/layouts/family.h"

/// What DeepSpeed's `save_checkpoint` writes: a tag folder for each step, with files for each rank.
namespace lens::deepspeed {

/// A tag folder, one of its rank files, `latest`, or the folder of these.
Match recognise(const fs::path& path);

bool isTagFolder(const fs::path& folder);

Contents read(Reading& reading, const Location& location, const OpenOptions& options);

}  // namespace lens::deepspeed
