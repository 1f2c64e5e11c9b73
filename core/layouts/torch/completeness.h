// Two kinds of save do not record how many files they have. Without some, the rest may still join: into
// smaller tensors, or into fewer, since torch shares the writing of replicas out among the ranks and a
// pipeline's stages have their own. Only config.json, and the likeness of the layers, can tell.

#pragma once

#include "core/layouts/reading.h"

namespace lens::torch {

/// How far the boxes of a tensor reach.
struct Extent {
    std::string name;
    Shape shape;
    int boxes = 0;
    Shape cornerOfLastRank;  // empty if the highest rank that was found has no box of it
};

/// The files that a save may have had besides.
struct Unseen {
    fs::path afterLast;          // the first that a further rank would have written
    std::vector<fs::path> gaps;  // of ranks that wrote others
};

/// For shards, which record neither names nor shapes. Distrusts a model that evidently lacks something, and
/// warns unless the config bears out that it does not.
void proveShardsComplete(Reading& reading, const std::vector<Extent>& tensors, const fs::path& configFile,
                         const Unseen& unseen);

/// For each rank's own metadata, which has the shapes, but only that rank's names.
void proveNamesComplete(Reading& reading, const TensorTable& model, const fs::path& configFile,
                        const Unseen& unseen);

}  // namespace lens::torch
