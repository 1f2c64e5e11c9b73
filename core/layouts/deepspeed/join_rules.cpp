#include "core/layouts/deepspeed/join_rules.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "core/base/checked.h"
#include "core/base/error.h"

namespace lens::deepspeed {
namespace {

constexpr std::string_view kUnsupportedKey = "autotp_unsupported_parameter_patterns";
constexpr std::string_view kAverageKey = "parameter_to_average_patterns";
constexpr std::string_view kSumKey = "parameter_to_sum_patterns";
constexpr std::string_view kHalvesKey = "parameter_with_2_sub_params_cat_dim_0";
constexpr std::string_view kFusedKey = "parameter_with_sub_params";
constexpr std::string_view kVocabularyKey = "vocabulary_parameter_patterns";
constexpr std::string_view kVocabularySizeKey = "original_vocab_size";
constexpr std::string_view kPaddedSizeKey = "padded_vocab_size";
constexpr std::string_view kWidthsKey = "sub_param_shard_widths";
constexpr std::string_view kRulesVersionKey = "universal_checkpoint_version";

std::vector<std::string> patternsIn(const Json& list) {
    if (list.is_null()) return {};
    if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string)) {
        throw Malformed("expected a list of patterns, found {}", list.type_name());
    }
    return list.get<std::vector<std::string>>();
}

/// A dimension may be listed by its parts.
int64_t sizeIn(const Json& size) {
    if (size.is_number_integer()) return size.get<int64_t>();
    if (!size.is_array()) throw Malformed("its rule has a {} where a whole number belongs", size.type_name());
    int64_t sum = 0;
    for (const Json& part : size) sum = checkedAdd(sum, sizeIn(part));
    return sum;
}

/// A lone number is a list of one.
std::vector<int64_t> sizesOf(const Json& list) {
    if (list.is_object()) throw Malformed("its rule has an object where a list belongs");
    std::vector<int64_t> sizes;
    for (const Json& size : list) sizes.push_back(sizeIn(size));
    return sizes;
}

double versionOf(const Json& info) {
    const Json& version = member(info, kRulesVersionKey);
    return version.is_number() ? version.get<double>() : 0;
}

SubParameters parseSubParameters(const Json& entry, const Json& widths, double version) {
    const Json& shape = member(entry, "shape");
    const auto axis = static_cast<size_t>(sizeIn(member(entry, "partition_dim")));
    if (!shape.is_array() || axis >= shape.size()) {
        throw Malformed("its rule's partition_dim is outside its shape");
    }

    SubParameters fused{.view = sizesOf(shape), .axis = axis, .sizes = sizesOf(shape[axis])};
    if (fused.sizes.empty()) throw Malformed("its rule lists no sub-parameters");

    fused.sizeIsCount = !shape[axis].is_array() && (version < kCompleteRulesVersion || fused.sizes[0] == -1);
    if (fused.sizeIsCount && fused.sizes[0] == -1) fused.sizes = {1};

    if (!widths.is_null()) {
        if (!widths.is_array()) throw Malformed("its '{}' is not a list", kWidthsKey);
        fused.widths.emplace();
        for (const Json& byRank : widths) fused.widths->push_back(sizesOf(byRank));
    }
    return fused;
}

/// A faulty rule costs only the tensors that it applies to.
JoinRule parseFusedRule(const Json& entry, const Json& widths, double version) {
    try {
        return {.kind = JoinRule::Kind::Fused, .subParameters = parseSubParameters(entry, widths, version)};
    } catch (const Malformed& fault) {
        return {.obstacle = fault.what()};
    }
}

JoinRules::Section sectionOf(std::string_view key, std::vector<JoinRule> rules) {
    std::vector<std::string> patterns;
    patterns.reserve(rules.size());
    for (const JoinRule& rule : rules) patterns.push_back(rule.pattern);
    return {key, Patterns(patterns), std::move(rules)};
}

JoinRules::Section fusedSection(const Json& info) {
    const Json& entries = member(info, kFusedKey);
    if (!entries.empty() && !entries.is_array()) throw Malformed("'{}' is not a list", kFusedKey);
    std::unordered_map<std::string, Json> widths;  // since `member` searches from the start
    for (const auto& entry : member(info, kWidthsKey).items()) widths.emplace(entry.key(), entry.value());

    std::vector<JoinRule> rules;
    for (const Json& entry : entries) {
        for (const std::string& pattern : patternsIn(member(entry, "patterns"))) {
            rules.push_back(parseFusedRule(entry, widths[pattern], versionOf(info)));
            rules.back().pattern = pattern;
        }
    }
    return sectionOf(kFusedKey, std::move(rules));
}

JoinRules::Section unsupportedSection(const Json& info) {
    const Json& reasons = member(info, kUnsupportedKey);
    if (!reasons.empty() && !reasons.is_object()) throw Malformed("'{}' is not an object", kUnsupportedKey);
    std::vector<JoinRule> rules;
    for (const auto& entry : reasons.items()) {
        const std::string reason = entry.value().is_string() ? entry.value().get<std::string>() : "";
        rules.push_back(
            {.pattern = entry.key(), .obstacle = "DeepSpeed marks it as impossible to join: " + reason});
    }
    return sectionOf(kUnsupportedKey, std::move(rules));
}

JoinRules::Section plainSection(const Json& info, std::string_view key, JoinRule::Kind kind) {
    std::vector<JoinRule> rules;
    for (const std::string& pattern : patternsIn(member(info, key)))
        rules.push_back({.kind = kind, .pattern = pattern});
    return sectionOf(key, std::move(rules));
}

}  // namespace

const JoinRule* JoinRules::find(const std::string& name) const {
    for (const Section& section : sections) {
        if (const auto index = section.patterns.find(name)) return &section.rules[*index];
    }
    return nullptr;
}

const JoinRule& JoinRules::ruleFor(const std::string& name) const {
    const JoinRule* rule = find(name);
    return rule != nullptr ? *rule : otherwise;
}

std::optional<int64_t> JoinRules::realRowsOf(const std::string& name) const {
    return vocabularies.matches(name) ? vocabularySize : std::nullopt;
}

bool bearsOnJoins(std::string_view key) {
    constexpr std::array kKeys{kUnsupportedKey, kReplicatedKey, kAverageKey,        kSumKey,
                               kPaddedSizeKey,  kHalvesKey,     kFusedKey,          kRowRulesKey,
                               kColumnRulesKey, kVocabularyKey, kVocabularySizeKey, kWidthsKey,
                               kRulesVersionKey};
    return std::ranges::count(kKeys, key) > 0;
}

JoinRules parseJoinRules(const Json& info, bool listsEverything) {
    if (!info.is_object()) throw Malformed("expected an object, found {}", info.type_name());
    using enum JoinRule::Kind;
    JoinRules rules{.version = versionOf(info)};
    rules.sections.push_back(unsupportedSection(info));
    rules.sections.push_back(plainSection(info, kReplicatedKey, Replicated));
    rules.sections.push_back(plainSection(info, kAverageKey, Average));
    rules.sections.push_back(plainSection(info, kSumKey, Sum));
    rules.sections.push_back(plainSection(info, kHalvesKey, Halves));
    rules.sections.push_back(fusedSection(info));
    rules.sections.push_back(plainSection(info, kRowRulesKey, Dimension1));
    rules.sections.push_back(plainSection(info, kColumnRulesKey, Dimension0));
    rules.sections.push_back(plainSection(info, kVocabularyKey, Dimension0));
    rules.vocabularies = rules.sections.back().patterns;

    const Json& size = member(info, kVocabularySizeKey);
    if (!size.is_null() && !member(info, kVocabularyKey).empty()) rules.vocabularySize = sizeIn(size);
    if (const Json& padded = member(info, kPaddedSizeKey); !padded.is_null())
        rules.paddedVocabularySize = sizeIn(padded);
    if (listsEverything) {
        rules.otherwise.obstacle = "no rule says whether and how it was split";
    } else {
        rules.otherwise.kind = Dimension0;
    }
    return rules;
}

}  // namespace lens::deepspeed
