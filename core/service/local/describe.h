#pragma once

#include "core/model/checkpoint.h"
#include "core/values/checkpoint_info.h"

namespace lens {

CheckpointInfo describe(const Checkpoint& checkpoint, CheckpointId id, const OpenOptions& options);
TensorInfo describe(const Tensor& tensor);

}  // namespace lens
