#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/values/diff.h"

namespace lens {

/// With no names, of all tensors.
Diff diff(const Checkpoint& first, const Checkpoint& second, Job& job,
          const std::vector<std::string>& names = {});

}  // namespace lens
