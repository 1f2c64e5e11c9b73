#pragma once

#include "core/base/job.h"
#include "core/values/saved_steps.h"

namespace lens {

/// The run that any path of a checkpoint belongs to. Given the run's own folder, no step need be readable.
RunLocation locateRun(const fs::path& given, const OpenOptions& options);

/// The names of the folders and files in it that are a step each, in natural order.
std::vector<std::string> savesInRun(const fs::path& folder);

/// What else there holds weights, such as a final model; but no export.
std::vector<std::string> otherWeightsInRun(const fs::path& folder);

/// The runs below a folder, by name.
std::vector<RunSummary> findRunsBelow(const fs::path& folder, Job& job);

}  // namespace lens
