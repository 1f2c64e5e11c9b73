#pragma once

#include <cstdint>

#include "core/io/descriptor.h"

namespace lens {

/// What a file, or all below a folder, amounts to.
struct TreeSize {
    /// Follows links, and passes over what vanishes meanwhile or is closed to us.
    static TreeSize of(const fs::path& root);

    int64_t files = 0;
    int64_t bytes = 0;
    int64_t ownBytes = 0;    // without what a link shares with another place
    int64_t modifiedAt = 0;  // the latest of its files', in seconds since 1970; with none, the folder's
    uint64_t stamp = 0;      // of the files' names, sizes and dates
};

}  // namespace lens
