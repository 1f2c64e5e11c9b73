#pragma once

#include <vector>

#include "core/layouts/deepspeed/experts.h"
#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/rank_set.h"

namespace lens::deepspeed {

/// The members of a flat group, for model files without `param_shapes`: their order comes from the holders'
/// `param_slice_mappings`, and their shapes from the model's tensors. Every holder must be readable.
NamedShapes membersFromSliceMaps(const ModelRank& rank, const RankSet& shards, const Experts& experts,
                                 size_t group, const std::vector<int>& holders);

}  // namespace lens::deepspeed
