#include "core/transform/lora_config.h"

#include <cmath>

#include "core/base/error.h"

namespace lens {

LoraConfig::LoraConfig(fs::path file) : file_(std::move(file)), json_(readJsonFile(file_)) {
    try {
        if (const Json& type = member(json_, "peft_type"); !type.is_null() && type != "LORA")
            throw Error("its peft_type is {}, not LORA", type.dump());
        rank_ = readSetting("r", "rank_pattern");
        alpha_ = readSetting("lora_alpha", "alpha_pattern");
    } catch (const Error& error) {
        throw Error("{} cannot be used: {}. Supply the file that PEFT saved for this run.", file_.string(),
                    error.what());
    }
}

LoraConfig::Setting LoraConfig::readSetting(std::string_view key, std::string_view patternKey) const {
    const auto numberIn = [](const Json& value, std::string_view name) {
        if (!value.is_number()) throw Error("{} should be a number, and is {}", name, value.type_name());
        return value.get<double>();
    };
    Setting setting{numberIn(member(json_, key), key)};
    std::vector<std::string> patterns;
    for (const auto& entry : member(json_, patternKey).items()) {
        patterns.push_back(fmt::format(R"((.*\.)?({})$)", entry.key()));  // as PEFT matches them
        setting.overrides.push_back(numberIn(entry.value(), patternKey));
    }
    setting.modules = Patterns(patterns);
    return setting;
}

double LoraConfig::Setting::of(const std::string& module) const {
    const auto found = modules.find(module);
    return found ? overrides[*found] : usual;
}

void LoraConfig::requireRank(const std::string& module, int64_t rank) const {
    if (rank > 0 && rank_.of(module) == static_cast<double>(rank)) return;
    throw Error("{} gives {} the rank {}, but its weights have rank {}. Supply the config of this run.",
                file_.string(), module, rank_.of(module), rank);
}

float LoraConfig::scaleOf(const std::string& module) const {
    const double rank = rank_.of(module);
    return static_cast<float>(alpha_.of(module) / (isSet("use_rslora") ? std::sqrt(rank) : rank));
}

}  // namespace lens
