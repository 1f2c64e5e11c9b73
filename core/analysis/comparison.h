#pragma once

#include "core/analysis/scan.h"
#include "core/values/comparison.h"

namespace lens {

/// Each source against its counterpart, in one pass.
std::vector<Comparison> compare(std::span<const ScanTarget> pairs, Job& job);
Comparison compare(const Source& first, const Source& second, Job& job);

/// Whether `narrow` is what `wide` rounds to.
bool roundsTo(const Elements& wide, const Elements& narrow, WorkerBuffers& scratch);

}  // namespace lens
