#include "core/layouts/deepspeed/rule_book.h"

#include <array>
#include <set>
#include <string_view>
#include <utility>

#include "core/base/error.h"

namespace lens::deepspeed {
namespace {

/// A gate doubles the rows that lead into the next layer.
bool holdsGateAndUp(const SplitModel& model, const std::string& name) {
    constexpr std::array<std::array<std::string_view, 2>, 3> kUpAndDown{
        {{"gate_up_proj", "down_proj"}, {"dense_h_to_4h", "dense_4h_to_h"}, {"linear_fc1", "linear_fc2"}}};
    for (const auto& [up, down] : kUpAndDown) {
        if (moduleOf(name) != up) continue;
        const int64_t columns = totalAlong(model.slicesOf(siblingWeight(name, down)), 1);
        return columns > 0 && totalAlong(model.slicesOf(name), 0) == 2 * columns;
    }
    return false;
}

/// Trainers order the rows of a fused weight in several ways, and a rule for any column-parallel weight
/// easily catches one by accident.
JoinRule unlessFused(const SplitModel& model, const std::string& name, JoinRule rule) {
    if (rule.kind != JoinRule::Kind::Dimension0 || !name.ends_with(".weight")) return rule;
    const bool isQkvByAccident =
        moduleOf(name) == "qkv_proj" && rule.pattern.find("qkv_proj") == std::string::npos;
    if (!isQkvByAccident && !holdsGateAndUp(model, name)) return rule;
    return {.obstacle = "it holds several weights in one, so it needs a rule for halves or sub-parameters"};
}

/// A bias has an entry for each of its weight's outputs, in their order.
JoinRule forBiasOf(JoinRule weight) {
    SubParameters& fused = weight.subParameters;
    if (weight.kind != JoinRule::Kind::Fused || fused.view.size() < 2) return weight;
    if (fused.axis + 1 < fused.view.size()) {
        fused.view.pop_back();
    } else {  // a transposed weight
        fused.view = {fused.view.back()};
        fused.axis = 0;
    }
    return weight;
}

}  // namespace

RuleBook::RuleBook(const SplitModel& model, ChosenRules chosen)
    : model_(model), rules_(std::move(chosen.inForce)) {
    if (usesAutoTp(model.run.grid.first())) {
        autoTp_.emplace(model, std::move(chosen.recorded));
        // It never pads, and may have taken the size from another layer.
        if (rules_) rules_->vocabularySize.reset();
    }
    if (rules_) paddedRows_ = findPaddedRows();
}

JoinRule RuleBook::ruleFor(const Tensor& tensor) const {
    using enum JoinRule::Kind;
    // Rules describe parameters. A buffer that none names is taken for replicated.
    if (tensor.kind == TensorKind::Buffer && (!rules_ || rules_->find(tensor.name) == nullptr)) {
        return {.kind = Replicated};
    }
    if (!rules_) return {.obstacle = "the checkpoint does not record how its tensors were split"};

    JoinRule rule = ownRuleFor(tensor.name);
    const std::string weight = weightOfBias(tensor.name);
    const bool mayFollowWeight = rule.kind == Dimension0 || (autoTp_ && rule.concatenates());
    if (mayFollowWeight && model_.ranks[0].find(weight) != nullptr) {
        JoinRule ofWeight = ownRuleFor(weight);
        if (ofWeight.kind == Impossible || (ofWeight.concatenates() && ofWeight.kind != Dimension1)) {
            rule = forBiasOf(std::move(ofWeight));
        }
    }
    return withoutPadding(tensor.name, std::move(rule));
}

JoinRule RuleBook::ownRuleFor(const std::string& name) const {
    const JoinRule& written = rules_->ruleFor(name);
    return autoTp_ ? autoTp_->corrected(name, written) : unlessFused(model_, name, written);
}

JoinRule RuleBook::withoutPadding(const std::string& name, JoinRule rule) const {
    const std::optional<int64_t> realRows = rules_->realRowsOf(name);
    if (!realRows || joinedRowsOf(name) <= *realRows) return rule;
    if (joinedRowsOf(name) != paddedRows_) {
        return {.obstacle = fmt::format("its rule would cut it to a vocabulary of {} rows, but what the rule "
                                        "matches is not all of the padded vocabulary's size",
                                        *realRows)};
    }
    rule.realRows = realRows;
    return rule;
}

int64_t RuleBook::joinedRowsOf(const std::string& name) const {
    Slices slices = model_.slicesOf(name);
    const JoinRule& rule = rules_->ruleFor(name);
    const bool addsRows = rule.concatenates() && rule.kind != JoinRule::Kind::Dimension1;
    if (!addsRows && !slices.empty()) slices.resize(1);
    return totalAlong(slices, 0);
}

std::optional<int64_t> RuleBook::findPaddedRows() const {
    if (rules_->paddedVocabularySize) return rules_->paddedVocabularySize;
    std::set<int64_t> sizes;
    for (const Tensor& tensor : model_.ranks[0]) {
        const std::optional<int64_t> realRows = rules_->realRowsOf(tensor.name);
        if (realRows && joinedRowsOf(tensor.name) >= *realRows) sizes.insert(joinedRowsOf(tensor.name));
    }
    return sizes.size() == 1 ? std::optional(*sizes.begin()) : std::nullopt;
}

}  // namespace lens::deepspeed
