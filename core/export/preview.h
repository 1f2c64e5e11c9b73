#pragma once

#include "core/export/plan.h"

namespace lens {

/// What the user should know before anything is written: all that opening and planning found. Damage that
/// the export can do without is a warning.
Findings findingsBeforeExport(const ExportPlan& plan);

/// What carrying out the plan would do. It looks at the destination, and changes nothing.
ExportPreview previewOf(const ExportPlan& plan);

}  // namespace lens
