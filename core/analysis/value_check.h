#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"

namespace lens {

/// Reads every weight and its 16-bit copy: NaN and Inf, masters that do not round to their copies, and more.
/// Each tensor that cannot be read is a finding of its own.
Findings checkValues(const Checkpoint& checkpoint, Job& job);

}  // namespace lens
