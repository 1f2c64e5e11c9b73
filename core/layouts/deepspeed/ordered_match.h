#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

namespace lens::deepspeed {

/// Positions in the model's order, ascending; null for none. Entries that are alike share one list, or 10,000
/// tensors of one shape would make 100 million candidates.
using Candidates = std::shared_ptr<const std::vector<size_t>>;

/// Gives each entry of each group a position of its own, where only one choice is possible: because it is the
/// only candidate left, or because every assignment that keeps the group in the model's order agrees on it.
std::vector<std::vector<std::optional<size_t>>> matchInOrder(
    const std::vector<std::vector<Candidates>>& groups);

}  // namespace lens::deepspeed
