#include "core/layouts/deepspeed/optimizer_state.h"

#include "core/base/text.h"

namespace lens::deepspeed {

std::optional<int64_t> OptimizerGroup::expertRanks() const {
    constexpr std::string_view kPrefix = "ep_size_";
    if (!settings.name.starts_with(kPrefix)) return std::nullopt;
    return parseDigits(settings.name.substr(kPrefix.size()));
}

std::vector<OptimizerGroup> readOptimizerGroups(const TorchArchive& archive, pickle::Value paramGroups) {
    std::vector<OptimizerGroup> groups;
    for (const pickle::Value& entry : paramGroups.items()) {
        OptimizerGroup group;
        group.settings.index = static_cast<int>(groups.size());
        group.settings.name = entry["name"].text().value_or("");
        group.settings.learningRate = archive.scalar(entry["lr"]);
        group.settings.weightDecay = archive.scalar(entry["weight_decay"]);
        group.holdsExperts = entry["moe"].isTrue();
        for (const pickle::Value& key : entry["params"].items()) {
            group.members.push_back(key.integer().value_or(-1));
        }
        groups.push_back(std::move(group));
    }
    return groups;
}

std::vector<OptimizerGroup> groupOfEachMember(const std::vector<OptimizerGroup>& groups, size_t count) {
    std::vector<OptimizerGroup> ofMember(count);
    for (size_t member = 0; member < count; ++member)
        ofMember[member].settings.index = static_cast<int>(member);
    for (const OptimizerGroup& group : groups) {
        for (const int64_t member : group.members) {
            if (member < 0 || member >= std::ssize(ofMember) || !ofMember[member].members.empty()) continue;
            ofMember[member] = {group.settings, group.holdsExperts, {member}};
        }
    }
    return ofMember;
}

std::unordered_map<int64_t, pickle::Value> readOptimizerState(pickle::Value state) {
    std::unordered_map<int64_t, pickle::Value> entries;
    for (const auto& [key, value] : state.entries()) {
        if (const auto number = key.integer()) entries.emplace(*number, value);
    }
    return entries;
}

}  // namespace lens::deepspeed
