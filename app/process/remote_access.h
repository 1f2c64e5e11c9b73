#pragma once

#include "core/remote/remote.h"

namespace lens {

/// With the ssh that the environment names, and the static programs that came with this one.
RemoteAccess usualRemoteAccess();

fs::path homeFolder();
/// Shardlens's own, in the user's.
fs::path cacheFolder();

}  // namespace lens
