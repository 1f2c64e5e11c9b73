#pragma once

#include "core/export/universal/state.h"

namespace lens {

/// The faults of DeepSpeed's loader that a few lines of Python put right, each with those lines.
Findings repairsForUniversal(const Checkpoint& checkpoint, const UniversalState& state,
                             const StateDict& items, const fs::path& tagFolder);

}  // namespace lens
