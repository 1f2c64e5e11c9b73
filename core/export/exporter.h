#pragma once

#include "core/export/plan.h"
#include "core/values/host.h"

namespace lens {

/// Carries out a plan as a transaction: if it throws, the destination's own files are as they were.
ExportResult runExport(const ExportPlan& plan, Job& job, const Host& host = {});

}  // namespace lens
