#include "core/layouts/deepspeed/choose_rules.h"

#include <set>
#include <string>
#include <utility>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/pickle_json.h"
#include "core/io/text_file.h"
#include "core/layouts/deepspeed/auto_tp.h"

namespace lens::deepspeed {
namespace {

[[noreturn]] void throwUnusable(const fs::path& file, const Malformed& fault) {
    throw Error(Code::BadRules, "The tensor-parallel rules in {} cannot be used: {}.", file.string(),
                fault.what())
        .inFile(file);
}

/// Null if it records none. Trainers put more than rules there, which need not be JSON.
Json rulesRecordedIn(const ModelFile& model) {
    if (model.joinRules.entries().empty()) return nullptr;
    Json rules = Json::object();
    for (const auto& [key, value] : model.joinRules.entries()) {
        const std::string name(key.text().value_or(""));
        try {
            if (bearsOnJoins(name)) rules[name] = pickle::toExactJson(value);
        } catch (const Malformed& fault) {
            throwUnusable(model.path, Malformed("'{}' cannot be read, as {}", name, fault.what()));
        }
    }
    return rules;
}

/// Each pipeline stage may list only its own names.
Json mergedRules(const std::vector<const ModelFile*>& models) {
    Json merged;
    std::set<std::string> seen;
    for (const ModelFile* model : models) {
        const Json rules = rulesRecordedIn(*model);
        if (merged.is_null() && rules.is_object()) merged = Json::object();
        for (const auto& entry : rules.items()) {
            if (!seen.insert(entry.key() + formatJson(entry.value())).second) continue;
            Json& known = merged[entry.key()];
            if (known.is_array() && entry.value().is_array()) {
                known.insert(known.end(), entry.value().begin(), entry.value().end());
            } else if (known.is_object() && entry.value().is_object()) {
                for (const auto& more : entry.value().items()) {  // `update` would search for each key
                    known.get_ref<Json::object_t&>().emplace_back(more.key(), more.value());
                }
            } else if (known.is_null()) {
                known = entry.value();
            }
        }
    }
    return merged;
}

std::optional<JoinRules> recordedRules(const std::vector<const ModelFile*>& models) {
    const Json info = mergedRules(models);
    if (info.is_null()) return std::nullopt;
    const ModelFile& first = *models[0];
    // Up to 0.19.3, AutoTP does not list what it leaves whole, so "no match" does not mean "split".
    const bool isOldAutoTp = usesAutoTp(first) && isOlderThan(first.version, {0, 19, 4});
    try {
        return parseJoinRules(info, isOldAutoTp);
    } catch (const Malformed& fault) {
        throwUnusable(first.path, fault);
    }
}

/// A mistyped key would leave its tensors to the default, which gives wrong weights of a plausible shape.
void refuseUnknownKeys(const Json& info) {
    bool hasRule = false;
    for (const auto& entry : info.items()) {
        const std::string& key = entry.key();
        if (!key.starts_with("parameter_") && !key.ends_with("_patterns")) continue;
        if (key == kUndecidedKey && !entry.value().empty()) {
            throw Malformed(
                "'{}' is not empty. Move each of its patterns to the key that says how those tensors "
                "were split",
                key);
        }
        if (!bearsOnJoins(key) && key != kUndecidedKey && key != "pipeline_replicated_parameter_patterns") {
            throw Malformed("'{}' is not a known rule", key);
        }
        hasRule = true;
    }
    if (!hasRule) throw Malformed("it holds no rule");
}

JoinRules rulesInFile(Reading& reading, const fs::path& file) {
    std::string text;
    try {
        reading.open(file);
        text = readTextFile(file);
    } catch (const Error& error) {
        if (error.code() == Code::NotFound) throw;
        throw Error(Code::BadRules, "The tensor-parallel rules cannot be read: {}", error.what())
            .inFile(file);
    }
    try {
        const Json info = parseConfig(text);
        refuseUnknownKeys(info);
        return parseJoinRules(info, info.contains(std::string(kColumnRulesKey)));
    } catch (const Malformed& fault) {
        throwUnusable(file, fault);
    }
}

/// A search gives only the first pattern that matches a name, so it is repeated with those that are left.
std::vector<std::string> idlePatternsOf(const JoinRules::Section& section, const TensorTable& tensors) {
    std::vector<std::string> idle;
    for (const JoinRule& rule : section.rules) idle.push_back(rule.pattern);
    for (size_t before = 0; before != idle.size() && !idle.empty();) {
        before = idle.size();
        const Patterns patterns(idle);
        std::set<std::string> used;
        for (const Tensor& tensor : tensors) {
            if (const auto index = patterns.find(tensor.name)) used.insert(idle[*index]);
        }
        std::erase_if(idle, [&](const std::string& pattern) { return used.contains(pattern); });
    }
    return idle;
}

}  // namespace

ChosenRules chooseRules(Reading& reading, const std::vector<const ModelFile*>& models,
                        const fs::path& rulesFile) {
    ChosenRules chosen;
    try {
        chosen.recorded = recordedRules(models);
    } catch (const Error&) {
        if (rulesFile.empty()) throw;
    }
    chosen.inForce = rulesFile.empty() ? chosen.recorded : rulesInFile(reading, rulesFile);
    return chosen;
}

void refuseIdlePatterns(Reading& reading, const JoinRules& rules, const TensorTable& tensors,
                        const fs::path& rulesFile) {
    for (const JoinRules::Section& section : rules.sections) {
        const std::vector<std::string> idle = idlePatternsOf(section, tensors);
        if (idle.empty()) continue;
        const std::string fault = fmt::format("under '{}', no tensor's name matches {} from its start",
                                              section.key, listNames(idle));
        if (section.key != kColumnRulesKey) throwUnusable(rulesFile, Malformed("{}", fault));
        // Nothing falls through this key: a parameter that it misses is refused.
        const std::string message = fmt::format("In {}, {}.", rulesFile.string(), fault);
        reading.report(Finding(Code::BadRules, message, rulesFile).asWarning());
    }
}

}  // namespace lens::deepspeed
