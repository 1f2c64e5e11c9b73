#pragma once

#include "core/layouts/reading.h"
#include "core/layouts/torch/folders.h"
#include "core/layouts/torch/saved_state.h"

namespace lens::torch {

/// A folder that torch.distributed.checkpoint wrote. Lost names stop an export only if it `holdsModel`.
SavedState readDcp(Reading& reading, const SaveFolder& save, bool holdsModel);

}  // namespace lens::torch
