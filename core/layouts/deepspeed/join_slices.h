#pragma once

#include <vector>

#include "core/layouts/deepspeed/join_rules.h"
#include "core/model/source.h"

namespace lens::deepspeed {

/// The whole tensor, from each tensor-parallel rank's slice. Throws Malformed to say why they do not join.
SourcePtr joinSlices(const JoinRule& rule, const std::vector<SourcePtr>& slices);

}  // namespace lens::deepspeed
