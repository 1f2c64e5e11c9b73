#pragma once

#include <memory>
#include <set>
#include <string_view>
#include <vector>

#include "core/layouts/deepspeed/model_file.h"
#include "core/layouts/deepspeed/rank_files.h"
#include "core/layouts/reading.h"

namespace lens::deepspeed {

/// The model file of each model rank, which is `pipeline stage * tensor ranks + tensor rank`.
struct ModelGrid {
    const ModelFile& first() const;
    std::vector<const ModelFile*> readable() const;
    /// Of all model ranks.
    std::set<std::string_view> bufferNames() const;

    std::vector<std::unique_ptr<const ModelFile>> models;  // null if lost; one at least is not
    int tensorRanks = 1;
    bool isSequenceParallel = false;
};

/// Reports the model ranks that are lost, and takes out of `files` those that lie outside the grid.
ModelGrid readModelGrid(Reading& reading, RankFiles& files);

}  // namespace lens::deepspeed
