// Two rules strike out candidates, until neither changes anything:
//
// 1. A position that is one entry's only candidate is no other's.
// 2. A group lists its parameters in the model's order, so its entries' positions ascend.
//
// In the group {1, 4} {2} {1, 4}, the first entry lies before 2 and the last after it, which leaves 1, 2, 4.
// Two groups that each hold just {1, 4} stay open, since nothing orders one group against another.

#include "core/layouts/deepspeed/ordered_match.h"

#include <algorithm>
#include <map>
#include <utility>

namespace lens::deepspeed {
namespace {

/// Each entry without the positions that no ascending assignment gives it; all as they are if there is none.
std::vector<Candidates> narrowedByOrder(const std::vector<Candidates>& group) {
    std::vector<Candidates> narrowed = group;
    std::optional<size_t> earliest;  // of the entry before
    for (Candidates& entry : narrowed) {
        if (entry.empty()) continue;
        std::erase_if(entry, [&](size_t position) { return earliest && position <= *earliest; });
        if (entry.empty()) return group;  // this group is not in the model's order
        earliest = entry.front();
    }
    std::optional<size_t> latest;  // of the entry after
    for (auto entry = narrowed.rbegin(); entry != narrowed.rend(); ++entry) {
        if (entry->empty()) continue;
        std::erase_if(*entry, [&](size_t position) { return latest && position >= *latest; });
        latest = entry->back();
    }
    return narrowed;
}

/// How many entries have each position as their only candidate.
std::map<size_t, int> soleClaims(const std::vector<std::vector<Candidates>>& groups) {
    std::map<size_t, int> claims;
    for (const auto& group : groups) {
        for (const Candidates& entry : group) {
            if (entry.size() == 1) ++claims[entry[0]];
        }
    }
    return claims;
}

/// One round of both rules.
std::vector<std::vector<Candidates>> narrowedOnce(std::vector<std::vector<Candidates>> groups) {
    const auto taken = soleClaims(groups);
    for (std::vector<Candidates>& group : groups) {
        for (Candidates& entry : group) {
            if (entry.size() > 1) {
                std::erase_if(entry, [&](size_t position) { return taken.contains(position); });
            }
        }
        group = narrowedByOrder(group);
    }
    return groups;
}

}  // namespace

std::vector<std::vector<std::optional<size_t>>> matchInOrder(std::vector<std::vector<Candidates>> groups) {
    for (auto narrower = narrowedOnce(groups); narrower != groups; narrower = narrowedOnce(groups)) {
        groups = std::move(narrower);
    }
    const auto claims = soleClaims(groups);
    std::vector<std::vector<std::optional<size_t>>> matches(groups.size());
    for (size_t index = 0; index < groups.size(); ++index) {
        for (const Candidates& entry : groups[index]) {
            const bool isCertain = entry.size() == 1 && claims.at(entry[0]) == 1;
            matches[index].push_back(isCertain ? std::optional(entry[0]) : std::nullopt);
        }
    }
    return matches;
}

}  // namespace lens::deepspeed
