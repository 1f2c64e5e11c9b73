// A witness speaks only of what the join itself did. So a config.json from before the vocabulary was resized,
// or one whose sizes hold for some layers only, raises no false objection.

#include "core/layouts/deepspeed/join_witnesses.h"

#include <algorithm>
#include <map>
#include <vector>

#include "core/base/error.h"
#include "core/layouts/deepspeed/join_slices.h"
#include "core/layouts/deepspeed/likeness.h"
#include "core/model/derived.h"

namespace lens::deepspeed {
namespace {

using Verdict = std::optional<Objection>;

Verdict byConfig(const ModelSizes& sizes, const std::string& name, const JoinRule& rule, const Shape& slice,
                 const Shape& joined) {
    const auto holdAgainst = [&](size_t axis, const std::vector<int64_t>& stated,
                                 const char* what) -> Verdict {
        if (axis >= joined.size() || axis >= slice.size() || std::ranges::count(stated, joined[axis]) > 0)
            return {};
        const bool wasWhole = std::ranges::count(stated, slice[axis]) > 0;
        const bool wasCutShort =
            axis == 0 && rule.realRows && !stated.empty() && joined[0] < std::ranges::min(stated);
        if (!wasWhole && !wasCutShort) return {};
        return Objection{
            Code::WrongShape,
            fmt::format("its rule makes {} of slices of {}, but config.json gives a {} of {}",
                        formatShape(joined), formatShape(slice), what, wasWhole ? slice[axis] : stated[0])};
    };
    if (isEndName(name)) {
        if (Verdict verdict = holdAgainst(0, sizes.vocabulary, "vocabulary")) return verdict;
    }
    const std::optional<size_t> axis = hiddenAxisOf(name);
    return axis ? holdAgainst(*axis, sizes.hidden, "hidden size") : Verdict{};
}

Verdict byAutoTp(const AutoTp& autoTp, const std::string& name, const JoinRule& rule, const Shape& slice,
                 const Shape& joined) {
    if (rule.kind == JoinRule::Kind::Sum)
        return Objection{Code::TpRules, "its rule sums it, but AutoTP saves no summands"};
    const std::optional<size_t> axis = autoTp.knownAxisOf(name);
    if (!axis || joined.size() != 2 || slice.size() != 2) return {};
    if (!rule.addsUp() && joined[1 - *axis] == slice[1 - *axis]) return {};
    return Objection{Code::WrongShape,
                     fmt::format("its rule makes {} of slices of {}, which AutoTP split on dimension {}",
                                 formatShape(joined), formatShape(slice), *axis)};
}

/// A bias is as long as one side of its weight, on a rank and in the whole.
Verdict byWeight(const SplitModel& model, const RuleBook& book, const std::string& name, const Shape& slice,
                 const Shape& joined) {
    const std::string weightName = weightOfBias(name);
    const Slices weights = model.slicesOf(weightName);
    if (weights.empty() || slice.size() != 1) return {};
    Shape whole;
    try {
        JoinRule rule = book.ruleFor(*model.ranks[0].find(weightName));
        rule.realRows.reset();
        whole = joinSlices(rule, weights)->shape();
    } catch (const Malformed&) {
        return {};  // the weight is refused by itself
    }
    const Shape& local = weights[0]->shape();
    bool hasSuchSide = false;
    for (size_t axis = 0; axis < std::min(local.size(), whole.size()); ++axis) {
        if (local[axis] != slice[0]) continue;
        if (whole[axis] == joined[0]) return {};
        hasSuchSide = true;
    }
    if (!hasSuchSide) return {};
    return Objection{Code::WrongShape, fmt::format("its rule makes a bias of {} for a weight of {}",
                                                   formatShape(joined), formatShape(whole))};
}

/// One for each slice that equals an earlier one.
Slices repeatedSlices(const Slices& slices) {
    Slices repeated;
    std::map<std::string, SourcePtr> bySample;
    for (const SourcePtr& one : slices) {
        if (one->count() == 0 || one->firstLoss() != nullptr) continue;
        const auto [first, isNew] = bySample.emplace(sampleOf(*one, one->dtype()), one);
        if (!isNew && seemEqual(first->second, one)) repeated.push_back(one);
    }
    return repeated;
}

/// Slices of zeros or ones are equal whether or not they were split. Those are believed if a rule names them,
/// or they are of a layer with a matrix, which other witnesses can judge.
Verdict byValues(const SplitModel& model, const std::string& name, const JoinRule& rule,
                 const Slices& slices) {
    const Slices repeated = repeatedSlices(slices);
    const Slices weights = weightOfBias(name).empty() ? slices : model.slicesOf(weightOfBias(name));
    const bool isVouchedFor = !rule.pattern.empty() || (!weights.empty() && weights[0]->shape().size() > 1);
    const bool areAllEqual = repeated.size() + 1 == slices.size();
    if (std::ranges::all_of(repeated, isFeatureless) && (isVouchedFor || !areAllEqual)) return {};
    return Objection{Code::TpRules, "it would be concatenated, but ranks hold equal values of it, "
                                    "as they do of what is replicated"};
}

}  // namespace

std::optional<Objection> objectionTo(const SplitModel& model, const RuleBook& book, const Tensor& tensor,
                                     const JoinRule& rule, const Shape& joined) {
    const std::string& name = tensor.name;
    const Slices slices = model.slicesOf(name);
    if (slices.empty()) return {};
    const Shape& slice = slices[0]->shape();

    Verdict verdict = byConfig(model.sizes, name, rule, slice, joined);
    if (!verdict && book.autoTp() != nullptr) verdict = byAutoTp(*book.autoTp(), name, rule, slice, joined);
    if (!verdict && !rule.realRows) verdict = byWeight(model, book, name, slice, joined);
    if (!verdict && rule.concatenates()) verdict = byValues(model, name, rule, slices);
    return verdict;
}

}  // namespace lens::deepspeed
