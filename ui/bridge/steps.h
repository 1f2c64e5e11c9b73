// A checkpoint among the other steps of its run.

#pragma once

#include "core/service/open_checkpoint.h"

namespace lens::ui {

/// Empty if there is none.
fs::path stepBefore(const Location& location);

bool areOfOneRun(const Location& a, const Location& b);

/// The nearest other step that opens without an error; of two as near, the earlier. Throws if there is none.
/// For a worker.
OpenCheckpointPtr openNearestIntactStep(const OpenCheckpoint& damaged, Job& job);

/// The newest of these that opens without an error, or else the last. For a worker.
OpenCheckpointPtr openNewestIntactStep(const ServicePtr& service, const std::vector<RunStep>& steps,
                                       Job& job);

}  // namespace lens::ui
