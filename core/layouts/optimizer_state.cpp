#include "core/layouts/optimizer_state.h"

#include <algorithm>

#include "core/base/text.h"

namespace lens {

std::optional<int64_t> OptimizerGroup::expertRanks() const {
    constexpr std::string_view kPrefix = "ep_size_";
    return settings.name.starts_with(kPrefix) ? parseDigits(settings.name.substr(kPrefix.size()))
                                              : std::nullopt;
}

std::vector<OptimizerGroup> readOptimizerGroups(const TorchArchive& archive, pickle::Value paramGroups) {
    std::vector<OptimizerGroup> groups;
    for (const pickle::Value& entry : paramGroups.items()) {
        OptimizerGroup group{{static_cast<int>(groups.size()), std::string(entry["name"].text().value_or("")),
                              archive.scalar(entry["lr"]), archive.scalar(entry["weight_decay"])},
                             entry["moe"].isTrue()};
        for (const pickle::Value& key : entry["params"].items())
            group.members.push_back(key.integer().value_or(-1));
        groups.push_back(std::move(group));
    }
    return groups;
}

OptimizerGroup groupOfMember(const std::vector<OptimizerGroup>& groups, int64_t member) {
    for (const OptimizerGroup& group : groups) {
        if (std::ranges::count(group.members, member) > 0) return group;
    }
    return {{.index = static_cast<int>(member)}};
}

std::unordered_map<int64_t, pickle::Value> readOptimizerState(pickle::Value state) {
    std::unordered_map<int64_t, pickle::Value> entries;
    for (const auto& [key, value] : state.entries()) {
        if (const auto number = key.integer()) entries.emplace(*number, value);
    }
    return entries;
}

}  // namespace lens
