#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/values/overview.h"

namespace lens {

/// Reads every weight and its 16-bit copy: the model's health, and masters that do not round to their copies.
/// Each tensor that cannot be read is a finding of its own, and leaves the overview short of exact.
Overview checkValues(const Checkpoint& checkpoint, Job& job);

}  // namespace lens
