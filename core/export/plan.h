#pragma once

#include "core/export/drafting.h"
#include "core/export/evidence.h"
#include "core/export/placement.h"

namespace lens {

/// Everything that an export will write. The same inputs and options always give the same plan.
struct ExportPlan : Placement {
    ExportInputs inputs;
    Evidence evidence;
    std::vector<std::string> history;  // the transforms' descriptions
    std::string loadingCode;
    std::string purpose;
    std::string configLine;
    Findings caveats;
    std::vector<ExportedTie> ties;
    Findings findings;

    /// With the size that the receipt has if no proof fails.
    ExportContents contents() const;
};

/// Reads configs, the base's headers, a few samples, and tied weights that were saved twice. It writes
/// nothing. Throws if the export cannot be done.
ExportPlan planExport(const CheckpointPtr& checkpoint, ExportOptions options, Job& job,
                      Planning planning = Planning::ForExport);

/// The second half of that: from the tensors to write, however they were made, to files.
ExportPlan planFiles(ExportInputs inputs, ExportOptions options, Draft draft);

}  // namespace lens
