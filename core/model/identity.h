#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"

namespace lens {

/// Tells a checkpoint's weights from those of any other step or run, wherever its files lie. It is a digest
/// of the checksums that were saved with them; of weights that have none, it reads a few samples, and may
/// then be another's too.
std::string identityOfWeights(const Checkpoint& checkpoint, Job& job);

}  // namespace lens
