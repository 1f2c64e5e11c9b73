#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/values/diff.h"

namespace lens {

Diff diff(const Checkpoint& first, const Checkpoint& second, Job& job);

}  // namespace lens
