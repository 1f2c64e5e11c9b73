#include "core/layouts/deepspeed/starting_rules.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <sstream>
#include <string_view>
#include <vector>

#include "core/base/text.h"
#include "core/layouts/deepspeed/join_rules.h"
#include "core/layouts/deepspeed/likeness.h"

namespace lens::deepspeed {
namespace {

bool areReplicas(const Slices& slices) {
    return std::all_of(slices.begin() + 1, slices.end(),
                       [&](const SourcePtr& one) { return seemEqual(slices[0], one); });
}

/// The side of a matrix that has the model's width on every rank was not split, so the other one was.
std::string_view keyOfSplitMatrix(const SplitModel& model, const AutoTp& autoTp, const std::string& name,
                                  const Slices& slices) {
    if (const auto axis = autoTp.knownAxisOf(name)) return *axis == 0 ? kColumnRulesKey : kRowRulesKey;
    const std::optional<size_t> axis = hiddenAxisOf(name);
    const auto hasModelsWidth = [&](const SourcePtr& one) {
        return one->shape().size() == 2 && model.sizes.hidden == std::vector{one->shape()[*axis]};
    };
    const bool isVocabulary = isEndName(name);  // which may be a replica that drifted
    if (!axis || isVocabulary || !std::ranges::all_of(slices, hasModelsWidth)) return kUndecidedKey;
    return *axis == 0 ? kRowRulesKey : kColumnRulesKey;
}

/// Only of AutoTP is it known that it neither pads, nor regroups rows unnoticed, nor sums biases.
std::string_view provenKeyOf(const SplitModel& model, const AutoTp* autoTp, const std::string& name) {
    const Slices slices = model.slicesOf(name);
    if (slices.empty()) return kUndecidedKey;
    if (const std::string weight = weightOfBias(name); model.ranks[0].find(weight) != nullptr) {
        const std::string_view key = provenKeyOf(model, autoTp, weight);
        if (key == kColumnRulesKey || key == kUndecidedKey) return key;
        return areReplicas(slices) ? kReplicatedKey : kUndecidedKey;
    }
    if (areReplicas(slices)) {
        const bool isNeverSplit = autoTp != nullptr && slices[0]->shape().size() != 2;
        return isNeverSplit || !isFeatureless(slices[0]) ? kReplicatedKey : kUndecidedKey;
    }
    return autoTp != nullptr ? keyOfSplitMatrix(model, *autoTp, name, slices) : kUndecidedKey;
}

/// Matches just that name, or with `anyNumber` the same in every layer.
std::string patternFor(const std::string& name, bool anyNumber) {
    std::vector<std::string> parts;
    std::istringstream dotted(name);
    for (std::string part; std::getline(dotted, part, '.');) {
        std::string& escaped = parts.emplace_back();
        for (const char letter : part) {
            if (letter != '_' && std::ispunct(static_cast<unsigned char>(letter)) != 0) escaped += '\\';
            escaped += letter;
        }
        if (anyNumber && parseDigits(part)) escaped = R"(\d+)";
    }
    return separatedBy(parts, R"(\.)") + '$';
}

}  // namespace

std::string startingRules(const SplitModel& model, const AutoTp* autoTp) {
    struct Placed {
        const std::string& name;
        std::string_view key;
    };
    std::map<std::string, std::vector<Placed>> byPattern;
    for (const Tensor& tensor : model.ranks[0]) {
        if (tensor.kind == TensorKind::Buffer || tensor.isAlias()) continue;
        byPattern[patternFor(tensor.name, true)].push_back(
            {tensor.name, provenKeyOf(model, autoTp, tensor.name)});
    }

    Json rules;
    for (const std::string_view key : {kReplicatedKey, kRowRulesKey, kColumnRulesKey, kUndecidedKey}) {
        rules[std::string(key)] = Json::array();
    }
    for (const auto& [pattern, tensors] : byPattern) {
        if (std::ranges::count(tensors, tensors[0].key, &Placed::key) == std::ssize(tensors)) {
            rules[std::string(tensors[0].key)].push_back(pattern);
            continue;
        }
        for (const auto& [name, key] : tensors) rules[std::string(key)].push_back(patternFor(name, false));
    }
    return formatJson(rules);
}

}  // namespace lens::deepspeed
