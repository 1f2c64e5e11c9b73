#include "core/layouts/ordered_match.h"

#include <algorithm>
#include <map>

namespace lens {
namespace {

/// Narrows each entry to what lies between its earliest and its latest place in an ascending assignment.
bool narrowByOrder(std::vector<Candidates>& group) {
    std::vector<Candidates> narrowed = group;
    std::optional<size_t> bound;
    for (size_t i = 0; i < group.size(); ++i) {
        if (group[i].empty()) continue;
        std::erase_if(narrowed[i], [&](size_t position) { return bound && position <= *bound; });
        if (narrowed[i].empty()) return false;  // this group is not in the model's order
        bound = narrowed[i].front();
    }
    bound.reset();
    for (size_t i = group.size(); i-- > 0;) {
        if (group[i].empty()) continue;
        std::erase_if(narrowed[i], [&](size_t position) { return bound && position >= *bound; });
        bound = narrowed[i].back();
    }
    return std::exchange(group, narrowed) != narrowed;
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

}  // namespace

std::vector<std::vector<std::optional<size_t>>> matchInOrder(std::vector<std::vector<Candidates>> groups) {
    for (bool changed = true; changed;) {
        changed = false;
        const auto taken = soleClaims(groups);
        for (auto& group : groups) {
            for (Candidates& entry : group) {
                if (entry.size() > 1)
                    changed |=
                        std::erase_if(entry, [&](size_t position) { return taken.contains(position); }) > 0;
            }
            changed |= narrowByOrder(group);
        }
    }
    auto claims = soleClaims(groups);
    std::vector<std::vector<std::optional<size_t>>> matches;
    for (const auto& group : groups) {
        auto& matched = matches.emplace_back();
        for (const Candidates& entry : group) {
            matched.push_back(entry.size() == 1 && claims[entry[0]] == 1 ? std::optional(entry[0])
                                                                         : std::nullopt);
        }
    }
    return matches;
}

}  // namespace lens
