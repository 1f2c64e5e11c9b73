#include "core/transform/lora_config.h"

#include <cmath>

#include "core/base/error.h"

namespace lens {

LoraConfig LoraConfig::read(const fs::path& file) {
    LoraConfig config;
    config.file_ = file;
    config.json_ = readJsonFile(file);
    try {
        const Json& type = member(config.json_, "peft_type");
        if (!type.is_null() && type != "LORA") throw Malformed("its peft_type is {}, not LORA", type.dump());
        config.rank_ = config.readSetting("r", "rank_pattern");
        config.alpha_ = config.readSetting("lora_alpha", "alpha_pattern");
    } catch (const Malformed& fault) {
        throw Error(Code::BadAdapter, "{} cannot be used: {}. Supply the file that PEFT saved for this run.",
                    file.string(), fault.what())
            .inFile(file);
    }
    return config;
}

LoraConfig::Setting LoraConfig::readSetting(std::string_view key, std::string_view patternKey) const {
    const auto numberIn = [](const Json& value, std::string_view name) {
        if (!value.is_number()) throw Malformed("{} should be a number, and is {}", name, value.type_name());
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
    throw Error(Code::BadAdapter,
                "{} gives {} the rank {}, but its weights have rank {}. Supply the config of this run.",
                file_.string(), module, rank_.of(module), rank)
        .inFile(file_);
}

float LoraConfig::scaleOf(const std::string& module) const {
    const double rank = rank_.of(module);
    return static_cast<float>(alpha_.of(module) / (isSet("use_rslora") ? std::sqrt(rank) : rank));
}

}  // namespace lens
