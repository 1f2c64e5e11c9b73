#include "core/transform/lora_config.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/transform/lora_names.h"

namespace lens {

bool BesideConfig::holds(const Tensor& tensor) const {
    return tensors && tensors->tensors.find(tensor.name) == &tensor;
}

bool BesideConfig::maySupply(const LoraName& name) const {
    return !name.isAdapterPart() || (name.isFactor() && namesFactorsAsRun);
}

LoraConfig LoraConfig::read(const fs::path& file) {
    return {readJsonFile(file), file};
}

LoraConfig::LoraConfig(Json json, fs::path file) : file_(std::move(file)), json_(std::move(json)) {
    try {
        const Json& type = member(json_, "peft_type");
        if (!type.is_null() && type != "LORA") throw Malformed("its peft_type is {}, not LORA", type.dump());
        rank_ = readSetting("r", "rank_pattern");
        alpha_ = readSetting("lora_alpha", "alpha_pattern");
    } catch (const Malformed& fault) {
        throwUnusable(fault.what());
    }
}

void LoraConfig::throwUnusable(std::string_view fault) const {
    throw Error(Code::BadAdapter, "{} cannot be used: {}. Supply the file that PEFT saved for this run.",
                isDerived() ? "The derived config" : file_.string(), fault)
        .inFile(file_);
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

float LoraConfig::scaleOf(const std::string& target) const {
    const double rank = rank_.of(target);
    return static_cast<float>(alpha_.of(target) / (isSet("use_rslora") ? std::sqrt(rank) : rank));
}

void LoraConfig::requireRank(const std::string& target, int64_t rank) const {
    if (rank > 0 && rank_.of(target) == static_cast<double>(rank)) return;
    throw Error(Code::BadAdapter,
                "{} gives {} the rank {}, but its weights have rank {}. Supply the config of this run.",
                file_.string(), target, rank_.of(target), rank)
        .inFile(file_);
}

void LoraConfig::requireAlpha(double alpha) const {
    if (alpha == alpha_.usual) return;
    throw Error(Code::BadAdapter,
                "{} says that the run's alpha is {}, not {}. Give no alpha, or correct that file.",
                file_.string(), alpha_.usual, alpha)
        .inFile(file_);
}

std::vector<std::string> LoraConfig::namesUnder(std::string_view key) const {
    std::vector<std::string> names;
    for (const Json& name : member(json_, key)) {
        if (!name.is_string()) throwUnusable(fmt::format("{} should be a list of names", key));
        names.push_back(name.get<std::string>());
    }
    return names;
}

std::vector<std::string> LoraConfig::parametersTargetedIn(const std::string& module) const {
    std::vector<std::string> names;
    for (const std::string& target : namesUnder("target_parameters")) {
        const std::string name = module + '.' + leafOf(target);
        if (('.' + name).ends_with('.' + target) && std::ranges::count(names, name) == 0)
            names.push_back(name);
    }
    return names;
}

bool LoraConfig::replaces(const std::string& name) const {
    return std::ranges::any_of(namesUnder("modules_to_save"), [&](const std::string& module) {
        return name.find(module + '.') != std::string::npos;  // PEFT matches any ending of a module's name
    });
}

std::optional<std::vector<int64_t>> LoraConfig::tokensOf(const std::string& module) const {
    const auto rowsIn = [&](const Json& list) {
        if (!list.is_array() ||
            !std::all_of(list.begin(), list.end(), std::mem_fn(&Json::is_number_unsigned)))
            throwUnusable(fmt::format("trainable_token_indices lists no tokens for {}", module));
        return list.get<std::vector<int64_t>>();
    };
    const Json& indices = member(json_, "trainable_token_indices");
    if (!indices.is_object()) return rowsIn(indices);
    for (const auto& entry : indices.items()) {
        if (module.ends_with(entry.key())) return rowsIn(entry.value());
    }
    return std::nullopt;
}

bool LoraConfig::targetsEvery(const std::string& leaf) const {
    const Json& targets = member(json_, "target_modules");
    return !isDerived() && member(json_, "layers_to_transform").empty() &&
           member(json_, "exclude_modules").empty() && targets.is_array() &&
           std::find(targets.begin(), targets.end(), leaf) != targets.end();
}

std::string_view LoraConfig::classificationTask() const {
    const Json& task = member(json_, "task_type");
    if (task == "SEQ_CLS") return "SequenceClassification";
    return task == "TOKEN_CLS" ? "TokenClassification" : "";
}

bool LoraConfig::isOlderThan(const std::string& release) const {
    const Json& version = member(json_, "peft_version");
    return !version.is_string() || naturalLess(version.get<std::string>(), release);
}

std::optional<std::string> LoraConfig::changeToBase() const {
    static const Patterns kChangesTheBase({"pissa", "olora", "corda", "loftq", "lora_ga"});
    const Json& method = member(json_, "init_lora_weights");
    if (!method.is_string() || !kChangesTheBase.matches(lowerCase(method.get<std::string>())))
        return std::nullopt;
    return method.get<std::string>();
}

}  // namespace lens
