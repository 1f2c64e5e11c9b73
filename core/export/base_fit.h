#pragma once

#include "core/export/model_fit.h"

namespace lens {

/// Adds a misfit for the names that the base lacks, for its tensors that nothing fills, and for other shapes.
/// Returns false if the two cannot be compared, as when only one is quantized.
bool holdAgainstBase(const TargetModel& model, const Architecture& architecture, const StateDict& items,
                     const FitQuestion& question, Findings& misfits);

}  // namespace lens
