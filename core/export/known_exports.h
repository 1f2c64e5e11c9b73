#pragma once

#include "core/base/job.h"
#include "core/values/saved_steps.h"

namespace lens {

/// The exports whose receipts lie a little below those folders, the run's own, or the one above it. Only the
/// sizes of their files are looked at.
std::vector<KnownExport> findKnownExports(const Run& run, const std::vector<fs::path>& folders, Job& job);

}  // namespace lens
