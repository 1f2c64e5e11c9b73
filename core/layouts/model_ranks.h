#pragma once

#include <memory>
#include <vector>

#include "core/layouts/model_file.h"
#include "core/layouts/rank_files.h"

namespace lens {

/// The model file of each model rank, which is `pipeline stage * tensor ranks + tensor rank`.
struct ModelRanks {
    /// Also fills in what these files say of the checkpoint as a whole: its grid, step, precision and config.
    ModelRanks(Reading& reading, RankFiles& files);

    const ModelFile& first() const;

    std::vector<std::unique_ptr<const ModelFile>> models;  // null if lost
    bool isSequenceParallel = false;
};

}  // namespace lens
