// A universal folder's files do not name their parameter or their step. Where there is a 16-bit copy, an
// export holds them against that. These serve where there is none.

#pragma once

#include <vector>

#include "core/layouts/deepspeed/model_rank.h"

namespace lens::deepspeed {

/// From stage 3, the converter leaves the first rank's shards in `settingsFile`. Distrusts the masters in the
/// rank's table that start with other values.
void holdAgainstFirstShards(const ModelRank& rank, const std::vector<SourcePtr>& shards,
                            const fs::path& settingsFile);

/// Distrusts the members of a group whose folders record another step than most.
void holdStepsTogether(const ModelRank& rank, const NamedShapes& group);

/// Whether this is a pipeline's universal folder, into which nobody has copied the layer files.
bool lacksLayerFiles(const SavedRun& run);

/// Says what such a folder lacks, or may lack: the converter takes only what was trained.
void reportUnconvertedLayers(Reading& reading, const SavedRun& run, const TensorTable& tensors);

}  // namespace lens::deepspeed
