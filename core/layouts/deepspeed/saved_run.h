#pragma once

#include <map>
#include <vector>

#include "core/layouts/deepspeed/model_grid.h"
#include "core/layouts/deepspeed/rank_files.h"
#include "core/layouts/reading.h"
#include "core/values/run.h"

namespace lens::deepspeed {

/// What the names of the files and the model files say of a step. It is settled before any tensor is placed.
struct SavedRun {
    RankFiles files;
    ModelGrid grid;
    bool isStage3 = false;
    bool isUniversal = false;
    std::map<fs::path, std::vector<int>> ranksByNode;  // those whose optimizer file a folder has, ascending
    RunFacts facts;  // but for the layout's name, and what only the optimizer's files know
};

/// With those in the other nodes' folders.
RankFiles findFilesOfStep(const fs::path& tagFolder, const OpenOptions& options);

SavedRun surveyRun(Reading& reading, RankFiles files);

}  // namespace lens::deepspeed
