#include "core/layouts/deepspeed/choose_rules.h"

#include <string>

#include "core/base/error.h"
#include "core/formats/pickle_json.h"

namespace lens::deepspeed {
namespace {

[[noreturn]] void throwUnusable(const fs::path& file, const Malformed& fault) {
    throw Error(Code::BadRules,
                "The tensor-parallel rules in {} cannot be used: {}. A file of rules looks like this:",
                file.string(), fault.what())
        .withLines(kExampleRules)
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
    for (const ModelFile* model : models) {
        const Json rules = rulesRecordedIn(*model);
        if (merged.is_null()) merged = rules;
        if (rules == merged) continue;
        for (const auto& entry : rules.items()) {
            Json& known = merged[entry.key()];
            if (known.is_array() && entry.value().is_array()) {
                known.insert(known.end(), entry.value().begin(), entry.value().end());
            } else if (known.is_object() && entry.value().is_object()) {
                known.update(entry.value());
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
    const bool isOldAutoTp = member(member(first.config, "tensor_parallel"), "autotp_size").is_number() &&
                             isOlderThan(first.version, {0, 19, 4});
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
        if (!bearsOnJoins(key) && key != "pipeline_replicated_parameter_patterns") {
            throw Malformed("'{}' is not a known rule", key);
        }
        hasRule = true;
    }
    if (!hasRule) throw Malformed("it holds no rule");
}

JoinRules rulesInFile(const fs::path& file) {
    const Json info = readJsonFile(file);
    try {
        refuseUnknownKeys(info);
        return parseJoinRules(info, info.contains(std::string(kColumnRulesKey)));
    } catch (const Malformed& fault) {
        throwUnusable(file, fault);
    }
}

}  // namespace

std::optional<JoinRules> chooseRules(const std::vector<const ModelFile*>& models, const fs::path& rulesFile) {
    if (rulesFile.empty()) return recordedRules(models);
    return rulesInFile(rulesFile);
}

}  // namespace lens::deepspeed
