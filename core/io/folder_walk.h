#pragma once

#include <functional>

#include "core/base/job.h"
#include "core/io/descriptor.h"

namespace lens {

/// A walk may start at the top of a whole disk.
struct WalkBounds {
    int depth = 0;
    int folders = 0;
};

/// Visits `top` and the folders below it, nearest first; `visit` returns whether to go on into that one.
/// Passes over hidden folders, and those that cannot be read.
void walkFolders(const fs::path& top, WalkBounds most, Job& job,
                 const std::function<bool(const fs::path& folder)>& visit);

}  // namespace lens
