#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/formats/torch_archive.h"
#include "core/values/run.h"

namespace lens::deepspeed {

/// One entry of a torch optimizer's `param_groups`.
struct OptimizerGroup {
    Group settings;
    bool holdsExperts = false;
    std::vector<int64_t> members;  // keys into the optimizer's `state`

    /// The expert-parallel size, which DeepSpeed puts in the group's name.
    std::optional<int64_t> expertRanks() const;
};

std::vector<OptimizerGroup> readOptimizerGroups(const TorchArchive& archive, pickle::Value paramGroups);

/// For the members 0 to `count - 1`, the group that lists each, cut down to this one member. Without one, as
/// in an elastic checkpoint, a group with no settings.
std::vector<OptimizerGroup> groupOfEachMember(const std::vector<OptimizerGroup>& groups, size_t count);

/// A torch optimizer's `state`, by key.
std::unordered_map<int64_t, pickle::Value> readOptimizerState(pickle::Value state);

}  // namespace lens::deepspeed
