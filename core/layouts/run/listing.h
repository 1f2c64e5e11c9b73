#pragma once

#include "core/base/job.h"
#include "core/values/saved_steps.h"

namespace lens {

/// The steps and their log. It opens only a step whose name has no number, and one that may be unfinished.
Run listSteps(const RunLocation& location, Job& job);

}  // namespace lens
