#pragma once

#include "core/base/job.h"
#include "core/values/saved_steps.h"

namespace lens {

/// Gives a run whose steps are in order its log, each step its loss, and findings for the gaps.
void addTrainingLog(Run& run, Job& job);

}  // namespace lens
