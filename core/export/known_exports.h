#pragma once

#include "core/base/job.h"
#include "core/values/history.h"

namespace lens {

/// The exports whose receipts lie a little below those folders, the run's own, or the one above it. Only the
/// sizes and dates of their files are looked at.
std::vector<KnownExport> findKnownExports(const Run& run, const std::vector<fs::path>& folders, Job& job);

/// Reads those of the steps' exports that were touched since their receipt, and compares with its step each
/// that only samples tie to it.
void confirmExports(History& history, Job& job);

}  // namespace lens
