#include <re2/re2.h>

#include "core/layouts/torch/optimizer.h"

namespace lens::torch {
namespace {

constexpr std::string_view kStatesKey = "state.";
constexpr std::string_view kGroupsKey = "param_groups";

/// With their final dot; empty for an optimizer that is all that was saved.
std::set<std::string> keysOfOptimizers(const std::vector<Entry>& entries) {
    static const RE2 kGroups(R"((?s)(|.*?\.)param_groups(?:\..*)?)");
    static const RE2 kMoment(R"((?s)(|.*\.)state\..+\.(?:exp_avg(?:_sq)?|momentum_buffer))");
    std::set<std::string> keys;
    for (const RE2* pattern : {&kGroups, &kMoment}) {
        for (const Entry& entry : entries) {
            const std::string key = entry.key();
            const auto holdsIt = [&](const std::string& known) {
                return key.starts_with(known + std::string(kStatesKey)) ||
                       key.starts_with(known + std::string(kGroupsKey));
            };
            std::string found;
            if (std::ranges::none_of(keys, holdsIt) && RE2::FullMatch(key, *pattern, &found))
                keys.insert(found);
            constexpr size_t kMostOptimizers = 64;
            if (keys.size() > kMostOptimizers)
                throw Malformed("it is past the limit of {} optimizers", kMostOptimizers);
        }
    }
    return keys;
}

/// `key` is the entry's, within the optimizer. False if that is no part of one.
bool addToOptimizer(Optimizer& optimizer, std::string_view key, const Entry& entry) {
    if (key == kGroupsKey) {
        optimizer.allSettings = &entry;
        return true;
    }
    const bool isState = key.starts_with(kStatesKey);
    if (!isState && !key.starts_with(std::string(kGroupsKey) + '.')) return false;
    key.remove_prefix(key.find('.') + 1);
    const size_t dot = key.rfind('.');
    if (dot != std::string_view::npos)
        (isState ? optimizer.states
                 : optimizer.settings)[std::string(key.substr(0, dot))][std::string(key.substr(dot + 1))] =
            &entry;
    return true;
}

}  // namespace

Optimizers Optimizers::among(const std::vector<Entry>& entries) {
    Optimizers optimizers;
    for (const std::string& own : keysOfOptimizers(entries)) {
        Optimizer& optimizer = optimizers.byKey[own];
        for (const Entry& entry : entries) {
            const std::string key = entry.key();
            if (key.starts_with(own) &&
                addToOptimizer(optimizer, std::string_view(key).substr(own.size()), entry))
                optimizers.entries.insert(&entry);
        }
    }
    return optimizers;
}

void Optimizers::addFrom(const std::string& save, const std::vector<Entry>& saved) {
    for (auto& [key, optimizer] : among(saved).byKey)
        byKey[fmt::format("{}/{}", save, key)] = std::move(optimizer);
    if (saved.empty()) byKey[save];
}

void Optimizers::leaveOutThoseOf(const std::vector<SavedModel>& otherModels) {
    for (const SavedModel& model : otherModels) {
        // Of "critic.model" and "app.critic_state_dict" alike, "critic".
        static const RE2 kOwnWord(R"(([[:alnum:]]+?)([._](model|module|state|dict))*$)");
        std::string word;
        if (!RE2::PartialMatch(model.name, kOwnWord, &word)) continue;
        const RE2 inKey(fmt::format("(^|[._]){}[._]", word));
        std::erase_if(byKey,
                      [&](const auto& optimizer) { return RE2::PartialMatch(optimizer.first, inKey); });
    }
}

}  // namespace lens::torch
