#pragma once

#include "core/layouts/reading.h"

namespace lens::torch {

/// How far the boxes of a tensor reach.
struct Extent {
    std::string name;
    Shape shape;
    Shape cornerOfLastRank;  // empty if the highest rank that was found has no box of it
};

/// Without their last rank, unconsolidated shards still join, into smaller tensors or fewer layers. This
/// distrusts a model that is smaller than its config says, and warns if the config does not settle it.
/// `nextFile` is the first that a further rank would have written.
void proveLastRank(Reading& reading, const std::vector<Extent>& tensors, const fs::path& configFile,
                   const fs::path& nextFile);

}  // namespace lens::torch
