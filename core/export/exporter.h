#pragma once

#include "core/export/plan.h"

namespace lens {

struct ExportResult {
    /// Only a distributed task ends without publishing.
    enum class Outcome { Published, LeftToOtherTasks, AlreadyPublished };

    Outcome outcome = Outcome::Published;
    int64_t shardsWritten = 0;
    int64_t shardsKept = 0;  // from an interrupted run
    std::vector<std::string> replaced;
    Findings findings;
    double seconds = 0;
};

/// Carries out a plan as a transaction: if it throws, the destination's own files are as they were.
ExportResult runExport(const ExportPlan& plan, Job& job);

}  // namespace lens
