#pragma once

#include <string>
#include <vector>

#include "core/base/finding.h"

namespace lens {

/// What a folder holds, for choosing a path on a machine that no file dialog reaches.
struct FolderListing {
    fs::path folder;  // the nearest one that exists, of the path that was asked for
    std::vector<std::string> folders;
    std::vector<std::string> files;
};

}  // namespace lens
