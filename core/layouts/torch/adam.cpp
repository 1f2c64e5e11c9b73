#include <algorithm>

#include "core/base/error.h"
#include "core/formats/zip_reader.h"
#include "core/layouts/torch/optimizer.h"

namespace lens::torch {
namespace {

/// The entries that the record is read from, which outlive the state dict.
struct AdamEntries {
    std::map<int, std::map<std::string, Entry>> groups;
    std::optional<Entry> allGroups;
    std::vector<Entry> steps;
    AdamRecord known;
};

/// An entry's value is made to be shown, so only one that has nothing left out will do.
bool isPlainSetting(const std::string& key, const Json& value) {
    if (value.is_array()) return !value.empty() && std::ranges::all_of(value, &Json::is_number);
    return value.is_number() || value.is_boolean() || value.is_null() || (key == "name" && value.is_string());
}

Json valueOrError(const Entry& entry) {
    if (entry.readValue) return entry.readValue();
    Json number = entry.value();
    if (number.is_null()) return "unreadable";
    entry.tensor->visitParts(entry.tensor->whole(), [](const Part& part) {
        if (part.storage != nullptr) requireSoundEntry(*part.storage);
    });
    return number;
}

void addSetting(int group, const std::string& key, const Json& value, AdamRecord& record) {
    if (key == "param_names") return;
    if (key == "params" || isPlainSetting(key, value)) {
        record.groups[group][key] = value;
    } else {
        record.unreadSettings.insert(key);
    }
}

AdamRecord recordOfEntries(const AdamEntries& entries) {
    AdamRecord record = entries.known;
    for (const Entry& step : entries.steps) {
        if (const std::optional<double> count = numberIn(valueOrError(step))) record.steps.insert(*count);
        record.countsInTensor = step.tensor != nullptr;
    }
    for (const auto& [group, settings] : entries.groups) {
        for (const auto& [key, entry] : settings) addSetting(group, key, valueOrError(entry), record);
    }
    int group = 0;
    for (const Json& settings : entries.allGroups ? valueOrError(*entries.allGroups) : Json::array()) {
        for (const auto& setting : settings.items())
            addSetting(group, setting.key(), setting.value(), record);
        ++group;
    }
    // DeepSpeed drops the groups that have no parameters.
    std::erase_if(record.groups, [](const auto& listed) { return member(listed.second, "params").empty(); });
    for (auto& [index, settings] : record.groups) settings.erase("params");
    return record;
}

/// Empty if DeepSpeed could take the optimizer over.
std::string obstacleToResuming(const Optimizers& optimizers, const TensorTable& model) {
    if (optimizers.byKey.size() > 1)
        return fmt::format("has {} optimizers, and DeepSpeed takes one", optimizers.byKey.size());
    const Optimizer& optimizer = optimizers.byKey.begin()->second;
    for (const auto& [name, fields] : optimizer.states) {
        const Tensor* tensor = model.find(name);
        if (tensor == nullptr || tensor->isAlias())
            return fmt::format("trains {}, which its model has under another name, or not at all", name);
    }
    // Flattened, only each parameter has settings. DeepSpeed would silently skip any group past those that we
    // guess.
    if (optimizer.allSettings == nullptr &&
        (optimizer.settings.empty() || !parseDigits(optimizer.settings.begin()->first)))
        return "does not record its parameter groups, or their order";
    return {};
}

}  // namespace

ReadAdamRecord adamRecordOf(const Optimizers& optimizers, const TensorTable& model, const fs::path& save) {
    if (optimizers.byKey.empty()) return {};
    if (const std::string obstacle = obstacleToResuming(optimizers, model); !obstacle.empty()) {
        return [obstacle, save]() -> AdamRecord {
            throw Error(Code::CannotResume, "{} {}. Export its weights, and resume with a fresh optimizer.",
                        save.string(), obstacle);
        };
    }

    const Optimizer& optimizer = optimizers.byKey.begin()->second;
    const auto entries = std::make_shared<AdamEntries>();
    for (const auto& [name, fields] : optimizer.states) {
        for (const auto& [key, entry] : fields) {
            entries->known.addStateKey(key);
            if (key == "step") entries->steps.push_back(*entry);
        }
    }
    for (const auto& [owner, fields] : optimizer.settings) {
        const auto group = static_cast<int>(parseDigits(owner).value_or(0));
        for (const auto& [key, entry] : fields) entries->groups[group].try_emplace(key, *entry);
    }
    if (optimizer.allSettings != nullptr) entries->allGroups = *optimizer.allSettings;
    return [entries] { return recordOfEntries(*entries); };
}

}  // namespace lens::torch
