#pragma once

#include "core/export/universal/state.h"

namespace lens {

/// What DeepSpeed's loader will not restore, and what the resumed run must look out for. No writer can help
/// these.
Findings caveatsOfUniversal(const Checkpoint& checkpoint, const UniversalState& state, const StateDict& items,
                            const fs::path& tagFolder);

}  // namespace lens
