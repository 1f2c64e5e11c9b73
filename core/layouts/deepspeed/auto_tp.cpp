// AutoTP cuts a model in one of three ways:
//
//     by specs in DeepSpeed's config    from 0.18.6   consecutive parts, unless a spec has a shape
//     by transformers' plan             from 0.18.9   consecutive parts; from 0.19.4 the head is split too
//     by the layers' names              otherwise     a fused weight's rows are regrouped, by the type of
//     model
//
// Before version 0.4 its record does not say which way it took, nor how it regrouped. Slices of gate_up_proj
// then look like any other column-parallel weight's, but are [gate0 up0] and [gate1 up1].

#include "core/layouts/deepspeed/auto_tp.h"

#include <algorithm>
#include <array>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include "core/base/checked.h"
#include "core/base/error.h"

namespace lens::deepspeed {
namespace {

const Json& autoTpSetting(const ModelFile& model, std::string_view key) {
    return member(member(model.config, "tensor_parallel"), key);
}

bool isAmong(std::string_view word, std::initializer_list<std::string_view> words) {
    return std::ranges::count(words, word) > 0;
}

bool hasFusedName(std::string_view name) {
    constexpr std::array<std::string_view, 7> kMarks{"gate_up_proj",    "dense_h_to_4h", "qkv_proj",
                                                     "query_key_value", "attn.Wqkv",     "self_attn.W_pack",
                                                     "c_attn"};
    return std::ranges::any_of(kMarks, [&](std::string_view mark) { return name.find(mark) != name.npos; });
}

JoinRule ofUnknownOrder() {
    return {.obstacle =
                "AutoTP may have regrouped its rows, and this release does not record how. That can be "
                "told for common models from their config.json, or else by a rule for halves or "
                "sub-parameters"};
}

/// Every rank has the same share of the queries as of the keys and of the values.
JoinRule queriesKeysAndValues(const Slices& slices, int64_t keyRows) {
    const int64_t rows = totalAlong(slices, 0);
    if (keyRows <= 0 || keyRows > rows / 3) return ofUnknownOrder();
    SubParameters fused{.view = {rows, -1}, .sizes = {rows - 2 * keyRows, keyRows, keyRows}};
    fused.widths.emplace();
    for (const int64_t size : fused.sizes) {
        std::vector<int64_t>& byRank = fused.widths->emplace_back();
        for (const SourcePtr& one : slices) {
            const int64_t share = checkedMultiply(size, totalAlong({one}, 0));
            if (share % rows != 0) return ofUnknownOrder();
            byRank.push_back(share / rows);
        }
    }
    return {.kind = JoinRule::Kind::Fused, .subParameters = std::move(fused)};
}

Patterns patternsOfShapedSpecs(const Json& specs) {
    std::vector<std::string> patterns;
    for (const Json& spec : specs) {
        if (member(spec, "shape").is_null()) continue;
        for (const Json& pattern : member(spec, "patterns")) {
            if (pattern.is_string()) patterns.push_back(pattern.get<std::string>());
        }
    }
    try {
        return Patterns(patterns);
    } catch (const Malformed&) {
        return Patterns({""});  // any weight may be meant
    }
}

}  // namespace

bool usesAutoTp(const ModelFile& model) {
    const Json& size = autoTpSetting(model, "autotp_size");
    return size.is_number() && size > 1;
}

AutoTp::AutoTp(const SplitModel& model, std::optional<JoinRules> recorded)
    : model_(model), recorded_(std::move(recorded)) {
    const ModelFile& first = model.run.grid.first();
    const Json& specs = autoTpSetting(first, "partition_config");
    hasSpecs_ = !specs.empty() || autoTpSetting(first, "preset_model").is_string();
    shapedSpecs_ = patternsOfShapedSpecs(member(specs, "layer_specs"));
    splitsHead_ = std::ranges::any_of(model.ranks[0], [&](const Tensor& tensor) {
        return isHeadName(tensor.name) && knownAxisOf(tensor.name);
    });
}

std::optional<size_t> AutoTp::knownAxisOf(const std::string& name) const {
    using enum JoinRule::Kind;
    const JoinRule::Kind kind = recorded_ ? recorded_->ruleFor(name).kind : Impossible;
    if (kind == Dimension0) return 0;
    if (kind == Dimension1) return 1;
    if (kind != Impossible || hasSpecs_ || !name.ends_with(".weight")) return std::nullopt;
    if (isAmong(moduleOf(name), {"q_proj", "k_proj", "v_proj", "gate_proj", "up_proj", "gate_up_proj"}))
        return 0;
    if (!recorded_ && isAmong(moduleOf(name), {"o_proj", "down_proj"})) return 1;
    return std::nullopt;
}

JoinRule AutoTp::corrected(const std::string& name, const JoinRule& rule) const {
    using enum JoinRule::Kind;
    const bool isRecordComplete = recorded_ && recorded_->version >= kCompleteRulesVersion;
    if (rule.kind == Replicated && !isRecordComplete && isSlicedEmbedding(name)) return {.kind = Dimension1};
    if (!rule.concatenates()) return rule;

    std::optional<JoinRule> known;
    const JoinRule* noted = recorded_ ? recorded_->find(name) : nullptr;
    if (noted != nullptr && (noted->kind == Fused || noted->kind == Impossible)) {
        known = *noted;
    } else if (!isRecordComplete && name.ends_with(".weight")) {
        known = unrecordedCutOf(name);
    }
    const bool ruleGivesOrder = rule.kind == Halves || rule.kind == Fused;
    return !known || (known->kind == Impossible && ruleGivesOrder) ? rule : *known;
}

/// It cuts an embedding along its width, and yet lists it as replicated.
bool AutoTp::isSlicedEmbedding(const std::string& name) const {
    const std::vector<int64_t>& hidden = model_.sizes.hidden;
    return isEmbeddingName(name) && hidden.size() == 1 && totalAlong(model_.slicesOf(name), 1) == hidden[0];
}

std::optional<JoinRule> AutoTp::unrecordedCutOf(const std::string& name) const {
    if (hasSpecs_) {
        const bool mayBeShaped = !recorded_ && (hasFusedName(name) || shapedSpecs_.matches(name));
        return mayBeShaped ? std::optional(ofUnknownOrder()) : std::nullopt;
    }
    const std::string& type = model_.sizes.type;
    if (type == "yuan" && isAmong(moduleOf(name), {"v_proj", "o_proj"})) {
        return JoinRule{.obstacle = "AutoTP deals the heads of this model out of their order"};
    }
    if (splitsHead_ || !hasFusedName(name)) return std::nullopt;
    // These keep each head's query, key and value together, and have no gate.
    if (isAmong(type, {"bloom", "falcon", "gpt_neox"})) return JoinRule{.kind = JoinRule::Kind::Dimension0};

    return wentByNames() ? cutByName(name) : ofUnknownOrder();
}

bool AutoTp::wentByNames() const {
    const std::string& version = model_.run.facts.version;
    if (isOlderThan(version, {0, 18, 9})) return true;
    if (!recorded_) return false;
    if (isOlderThan(version, {0, 19, 4})) return true;  // a plan left no record
    // transformers has no plan for these, or one with steps that AutoTP lacks.
    return isAmong(model_.sizes.type, {"baichuan", "chatglm", "glm", "glm4", "mpt", "phi3", "qwen"});
}

JoinRule AutoTp::cutByName(const std::string& name) const {
    const ModelSizes& sizes = model_.sizes;
    const std::string_view module = moduleOf(name);

    // By names, the layer that follows is split too. If it is not, someone gave the model a plan.
    const std::string next = siblingWeight(name, module == "gate_up_proj" ? "down_proj" : "o_proj");
    if (recorded_ && model_.ranks[0].find(next) != nullptr && knownAxisOf(next) != 1) return ofUnknownOrder();

    if (module == "gate_up_proj" || (module == "dense_h_to_4h" && sizes.type == "chatglm")) {
        return {.kind = JoinRule::Kind::Halves};
    }
    const Slices slices = model_.slicesOf(name);
    const bool isAttention = isAmong(module, {"qkv_proj", "query_key_value", "Wqkv", "W_pack", "c_attn"});
    if (!isAttention || sizes.hidden.size() != 1 || sizes.heads == 0) return ofUnknownOrder();
    if (sizes.type == "phi3") {
        return queriesKeysAndValues(slices,
                                    checkedMultiply(sizes.keyValueHeads, sizes.hidden[0] / sizes.heads));
    }
    if (!isAmong(sizes.type, {"baichuan", "chatglm", "mpt", "qwen"})) return ofUnknownOrder();
    // It takes these for three equal parts, unless they have exactly two key-value heads.
    const int64_t rows = totalAlong(slices, 0);
    return queriesKeysAndValues(slices, sizes.keyValueHeads == 2 ? (rows - sizes.hidden[0]) / 2 : rows / 3);
}

}  // namespace lens::deepspeed
