#pragma once

#include "core/layouts/reading.h"
#include "core/layouts/torch/folders.h"
#include "core/layouts/torch/saved_state.h"

namespace lens::torch {

/// The safetensors files that each rank's HuggingFaceStorageWriter wrote. `configFile` may be empty.
SavedState readShards(Reading& reading, const SaveFolder& save, const fs::path& configFile);

}  // namespace lens::torch
