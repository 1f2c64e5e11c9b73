#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/optimizer_state.h"
#include "core/layouts/deepspeed/ordered_match.h"

namespace lens::deepspeed {

/// An optimizer's state dict without ZeRO. In 16-bit training, a wrapper around torch's keeps the masters.
struct UnshardedOptimizer {
    const TorchArchive& archive;
    pickle::Value wrapper;
    bool isPlain = false;  // no wrapper, so no masters
    std::vector<OptimizerGroup> groups;
    std::unordered_map<int64_t, pickle::Value> moments;  // by member
};

UnshardedOptimizer readUnshardedOptimizer(const TorchArchive& archive);

/// What the optimizer has of one parameter, and the tensors that this may be.
struct UnnamedEntry {
    States states;          // a plain optimizer's has moments only
    Candidates candidates;  // indices into the table
};

/// The entries of one group, in its order. Only tensors that `mayBelong` accepts become candidates.
std::vector<UnnamedEntry> findEntries(const ModelRank& rank, const UnshardedOptimizer& optimizer,
                                      size_t group, const std::function<bool(const Tensor&)>& mayBelong);

}  // namespace lens::deepspeed
