#pragma once

#include <string>
#include <vector>

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/split_model.h"

namespace lens::deepspeed {

/// Where the converter puts that state of a parameter.
fs::path universalFileOf(const ModelRank& rank, const std::string& name, State state);

/// One state of a parameter, for each tensor-parallel rank; `sliceShapes` has the shapes that they trained.
/// What the converter merely concatenated is cut apart again. Of anything else, all ranks get the same, whole
/// tensor.
Slices readUniversalFile(const ModelRank& rank, const fs::path& path, const std::vector<Shape>& sliceShapes);

}  // namespace lens::deepspeed
