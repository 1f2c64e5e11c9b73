// Two rules strike out candidates, until neither changes anything:
//
// 1. A position that is one entry's only candidate is no other's.
// 2. A group lists its parameters in the model's order, so its entries' positions ascend.
//
// In the group {1, 4} {2} {1, 4}, the first entry lies before 2 and the last after it, which leaves 1, 2, 4.
// Two groups that each hold just {1, 4} stay open, since nothing orders one group against another.

#include "core/layouts/deepspeed/ordered_match.h"

#include <algorithm>
#include <cstdint>
#include <span>
#include <unordered_map>

namespace lens::deepspeed {
namespace {

using Positions = std::span<const size_t>;

/// Rule 1 strikes positions out of the shared pool, and rule 2 moves the bounds.
struct OpenEntry {
    Positions remaining() const {
        if (settled) return {&*settled, 1};
        return {std::ranges::lower_bound(*pool, lowest), std::ranges::upper_bound(*pool, highest)};
    }

    const std::vector<size_t>* pool = nullptr;
    size_t lowest = 0;
    size_t highest = SIZE_MAX;
    std::optional<size_t> settled;
};

/// Takes from each entry the positions that no ascending assignment gives it; none if there is no such one.
void narrowByOrder(std::vector<OpenEntry>& group) {
    std::vector<Positions> narrowed;
    narrowed.reserve(group.size());
    std::optional<size_t> earliest;  // of the entry before
    for (const OpenEntry& entry : group) {
        Positions& left = narrowed.emplace_back(entry.remaining());
        if (left.empty()) continue;
        if (earliest) left = {std::ranges::upper_bound(left, *earliest), left.end()};
        if (left.empty()) return;  // this group is not in the model's order
        earliest = left.front();
    }
    size_t latest = SIZE_MAX;  // of the entry after
    for (size_t index = group.size(); index-- > 0;) {
        const Positions left = narrowed[index];
        if (left.empty()) continue;
        latest = *(std::ranges::lower_bound(left, latest) - 1);
        group[index].lowest = left.front();
        group[index].highest = latest;
    }
}

class Matching {
public:
    explicit Matching(const std::vector<std::vector<Candidates>>& groups) {
        for (const auto& group : groups) {
            std::vector<OpenEntry>& entries = groups_.emplace_back();
            for (const Candidates& candidates : group) {
                const auto [pool, isNew] = pools_.try_emplace(candidates.get());
                if (isNew && candidates) pool->second = *candidates;
                entries.push_back({&pool->second});
            }
        }
        settle();
    }

    /// One round of both rules. Returns how many candidates are left in all.
    size_t narrow() {
        for (auto& [shared, pool] : pools_) {
            std::erase_if(pool, [&](size_t position) { return claims_.contains(position); });
        }
        for (std::vector<OpenEntry>& group : groups_) narrowByOrder(group);
        return settle();
    }

    std::vector<std::vector<std::optional<size_t>>> certainMatches() const {
        std::vector<std::vector<std::optional<size_t>>> matches(groups_.size());
        for (size_t index = 0; index < groups_.size(); ++index) {
            for (const OpenEntry& entry : groups_[index]) {
                const bool isCertain = entry.settled && claims_.at(*entry.settled) == 1;
                matches[index].push_back(isCertain ? entry.settled : std::nullopt);
            }
        }
        return matches;
    }

private:
    size_t settle() {
        size_t candidates = 0;
        for (std::vector<OpenEntry>& group : groups_) {
            for (OpenEntry& entry : group) {
                const Positions left = entry.remaining();
                candidates += left.size();
                if (entry.settled || left.size() != 1) continue;
                entry.settled = left[0];
                ++claims_[left[0]];
            }
        }
        return candidates;
    }

    std::unordered_map<const std::vector<size_t>*, std::vector<size_t>> pools_;
    std::vector<std::vector<OpenEntry>> groups_;
    std::unordered_map<size_t, int> claims_;  // how many entries have each position as their only candidate
};

}  // namespace

std::vector<std::vector<std::optional<size_t>>> matchInOrder(
    const std::vector<std::vector<Candidates>>& groups) {
    constexpr int kMostRounds = 64;  // real models need a few; what is then still open stays unmatched
    Matching matching(groups);
    size_t before = SIZE_MAX;
    for (int round = 0; round < kMostRounds; ++round) {
        const size_t left = matching.narrow();
        if (left == before) break;
        before = left;
    }
    return matching.certainMatches();
}

}  // namespace lens::deepspeed
