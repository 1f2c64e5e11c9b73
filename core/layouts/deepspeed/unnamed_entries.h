#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "core/layouts/deepspeed/copy_search.h"
#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/optimizer_state.h"
#include "core/layouts/deepspeed/ordered_match.h"

namespace lens::deepspeed {

/// An optimizer's state dict without ZeRO. In 16-bit training, a wrapper around torch's keeps the masters.
struct UnshardedOptimizer {
    const TorchArchive& archive;
    pickle::Value wrapper;
    pickle::Value base;    // torch's
    bool isPlain = false;  // no wrapper, so no masters
    std::vector<OptimizerGroup> groups;
    std::unordered_map<int64_t, pickle::Value> moments;  // by member
};

UnshardedOptimizer readUnshardedOptimizer(const TorchArchive& archive);

Claims claimsOf(const UnshardedOptimizer& optimizer);

/// What the optimizer has of one parameter, and the tensors that this may be.
struct UnnamedEntry {
    States states;                       // a plain optimizer's has moments only
    Candidates candidates;               // indices into the table
    const CopySearch* search = nullptr;  // among which they were sought
    /// Where no tensor matched in a fused group, whose whole master `states` then has.
    std::optional<int64_t> strayOffset;
};

/// The entries of one group, in its order.
std::vector<UnnamedEntry> findEntries(const ModelRank& rank, const UnshardedOptimizer& optimizer,
                                      size_t group, CopySearch& search);

}  // namespace lens::deepspeed
