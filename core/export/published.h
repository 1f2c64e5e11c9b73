// Whether the destination holds this very export already.

#pragma once

#include "core/export/plan.h"

namespace lens {

/// As far as every task can tell from the receipt, without reading weights.
bool seemsPublished(const ExportPlan& plan);

/// For certain, and with the proofs that the plan asks for: it reads the written weights back.
bool isPublished(const ExportPlan& plan, Job& job);

}  // namespace lens
