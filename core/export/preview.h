#pragma once

#include "core/export/originals.h"

namespace lens {

/// What the user should know before anything is written: all that opening and planning found. Damage that
/// the export can do without is a warning.
Findings findingsBeforeExport(const ExportPlan& plan);

/// What carrying out the plan would do. It looks at the destination, and changes nothing.
ExportPreview previewOf(const ExportPlan& plan);

/// Its two halves: what would be written, and what that would do to the destination.
ExportPreview previewOfContents(const ExportPlan& plan);
void previewDestination(const Placement& plan, const FindOriginals& findOriginals, ExportPreview& preview);

}  // namespace lens
