#pragma once

#include "core/model/checkpoint.h"

namespace lens {

/// What DeepSpeed hands to the engine, the scheduler and the training script on resuming.
struct ModelFileCopy {
    std::string pickled;
    TensorTable storages;  // as bytes, in the order of their keys
    std::vector<std::string> clientKeys;
    bool hasScheduler = false;
};

/// The run's own model file without the model, which every rank would read and ignore. For a run that was not
/// DeepSpeed's, the least that the loader needs.
ModelFileCopy copyModelFile(const Checkpoint& checkpoint, int64_t step);

}  // namespace lens
