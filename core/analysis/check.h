#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"

namespace lens {

/// Reads everything. Returns the findings of opening and its own, worst first; any error among them is a
/// failure.
Findings check(const Checkpoint& checkpoint, Job& job);

}  // namespace lens
