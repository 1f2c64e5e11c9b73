#pragma once

#include "core/io/descriptor.h"
#include "core/values/host.h"

namespace lens {

/// Removes the files in a folder without waiting for their space, if the host can see to that. ext4 frees a
/// file's blocks in the call that drops its last reference, which takes seconds for a shard and would hold up
/// a cancel.
void discardFilesIn(const fs::path& folder, const Host& host);

}  // namespace lens
