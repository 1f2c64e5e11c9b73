#pragma once

#include "core/layouts/reading.h"
#include "core/layouts/torch/folders.h"
#include "core/layouts/torch/saved_state.h"

namespace lens::torch {

/// A folder in which each rank saved its own state dict, as under verl.
SavedState readRankFiles(Reading& reading, const SaveFolder& save);

}  // namespace lens::torch
