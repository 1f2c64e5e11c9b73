#pragma once

#include "core/layouts/model_part.h"
#include "core/layouts/rank_set.h"

namespace lens {

/// The members of a flat group, for model files without `param_shapes`: their order comes from the holders'
/// `param_slice_mappings`, and their shapes from the model's tensors. Every holder must be readable.
NamedShapes membersFromSliceMaps(const ModelPart& part, const RankSet& ranks, size_t group,
                                 const std::vector<int>& holders);

}  // namespace lens
