// `module` is the model's `state_dict()`, but DeepSpeed takes all its other lists from the parameters
// themselves. A model that overrides `state_dict()` thus has two names for a tensor:
//
//     module:         model.norm.weight                     a stray, which no list has
//     param_shapes:   pretrained_model.model.norm.weight    an orphan, which `module` lacks
//
// A stray and an orphan that end alike vote for the rule that turns one's prefix into the other's. The rules
// are tried in the order of their votes, and one holds if its orphans round to its strays, or if there are no
// values to compare, as under ZeRO-3. What is left is paired by values alone. A paired stray becomes the
// 16-bit copy of its master, so an export proves each pair.

#include "core/layouts/deepspeed/two_spellings.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "core/base/text.h"
#include "core/layouts/deepspeed/likeness.h"
#include "core/model/derived.h"
#include "core/numeric/cast.h"

namespace lens::deepspeed {
namespace {

using Names = std::vector<std::string>;

struct Pair {
    const std::string* stray;
    const std::string* orphan;
};

/// A stray's prefix, and the orphan's in its place.
using Rule = std::pair<std::string, std::string>;

Names declaredNamesOf(const ModelFile& model) {
    Names names = model.bufferNames;
    for (const NamedShapes& group : model.flatGroups) {
        for (const NamedShape& member : group) names.push_back(member.name);
    }
    for (const NamedShape& member : model.frozenShapes) names.push_back(member.name);
    for (const auto& [alias, owner] : model.sharedParams) names.push_back(alias);
    return names;
}

/// Each way to cut a name into a prefix and an end, without the parts that wrappers hide from `state_dict()`.
std::vector<std::pair<std::string, std::string>> cutsOf(std::string name) {
    static const RE2 kHidden(R"(\.(_checkpoint_wrapped_module|_orig_mod|default)\.)");
    constexpr size_t kDeepestWrapper = 5;
    RE2::GlobalReplace(&name, kHidden, ".");
    std::vector<std::pair<std::string, std::string>> cuts{{"", name}};
    for (size_t dot = name.find('.'); dot != std::string::npos && cuts.size() <= kDeepestWrapper;
         dot = name.find('.', dot + 1)) {
        cuts.emplace_back(name.substr(0, dot + 1), name.substr(dot + 1));
    }
    return cuts;
}

std::string firstPartOf(const std::string& name) {
    return name.substr(0, name.find('.'));
}

class Matcher {
public:
    explicit Matcher(const ModelRank& rank) : model_(rank.model), table_(rank.table) {
        const Names declared = declaredNamesOf(model_);
        std::unordered_set<std::string_view> absent(declared.begin(), declared.end());
        for (const NamedTensor& saved : model_.module.tensors) {
            if (absent.erase(saved.name) == 0) strays_.push_back(saved.name);
        }
        for (const std::string& name : declared) {
            if (absent.erase(name) > 0) orphans_.push_back(name);
        }
    }

    Respellings match() {
        if (strays_.empty() || orphans_.empty()) return {};
        for (const auto& [rule, pairs] : rulesByMerit()) apply(rule, pairs);
        pairByValues();
        if (!ruleOfStray_.empty()) renameUnlisted();
        return std::move(found_);
    }

private:
    const Source* dataOf(const std::string& name) const {
        const Tensor* tensor = table_.find(name);
        return tensor != nullptr ? tensor->states[State::Weights].get() : nullptr;
    }

    bool mayBeOne(const Pair& pair) const {
        const Source* copy = dataOf(*pair.stray);
        const Source* own = dataOf(*pair.orphan);
        return copy == nullptr || own == nullptr || copy->shape() == own->shape();
    }

    /// The share of a few pairs whose values agree; 1 if none has values to compare.
    double agreementOf(const std::vector<Pair>& pairs) const {
        constexpr int kMostCompared = 8;
        int compared = 0;
        int agreeing = 0;
        for (const Pair& pair : pairs) {
            const Source* copy = dataOf(*pair.stray);
            const Source* own = dataOf(*pair.orphan);
            if (copy == nullptr || own == nullptr || own->firstLoss() != nullptr ||
                !isCastTarget(copy->dtype()))
                continue;
            agreeing += seemsRoundedFrom(*own, *copy) ? 1 : 0;
            ++compared;
            if (compared == kMostCompared) break;
        }
        return compared == 0 ? 1 : static_cast<double>(agreeing) / compared;
    }

    std::map<Rule, std::vector<Pair>> votes() const {
        constexpr size_t kMostAlike = 8;  // an end that more names have, such as "weight", tells nothing
        std::unordered_map<std::string, std::vector<std::pair<std::string, const std::string*>>> orphansByEnd;
        for (const std::string& orphan : orphans_) {
            for (auto& [prefix, end] : cutsOf(orphan))
                orphansByEnd[end].emplace_back(std::move(prefix), &orphan);
        }
        std::map<Rule, std::vector<Pair>> votes;
        for (const std::string& stray : strays_) {
            for (const auto& [straysPrefix, end] : cutsOf(stray)) {
                const auto alike = orphansByEnd.find(end);
                if (alike == orphansByEnd.end() || alike->second.size() > kMostAlike) continue;
                for (const auto& [orphansPrefix, orphan] : alike->second) {
                    const bool isTelling =
                        end.find('.') != std::string::npos || straysPrefix.empty() || orphansPrefix.empty();
                    if (isTelling && mayBeOne({&stray, orphan}))
                        votes[{straysPrefix, orphansPrefix}].push_back({&stray, orphan});
                }
            }
        }
        return votes;
    }

    std::vector<std::pair<Rule, std::vector<Pair>>> rulesByMerit() const {
        constexpr size_t kMostRules = 32;
        const std::map<Rule, std::vector<Pair>> all = votes();
        std::vector<std::pair<Rule, std::vector<Pair>>> rules(all.begin(), all.end());
        std::ranges::stable_sort(rules, std::greater(), [](const auto& rule) { return rule.second.size(); });
        rules.resize(std::min(rules.size(), kMostRules));

        // A policy and its reference get as many votes.
        std::map<Rule, double> agreements;
        for (const auto& [rule, pairs] : rules) agreements[rule] = agreementOf(pairs);
        std::ranges::stable_sort(rules, std::greater(), [&](const auto& rule) {
            return std::pair(rule.second.size(), agreements[rule.first]);
        });
        return rules;
    }

    bool isFree(const Pair& pair) const {
        return !found_.contains(*pair.stray) && !taken_.contains(*pair.orphan);
    }

    void take(const Pair& pair) {
        found_.emplace(*pair.stray, *pair.orphan);
        taken_.insert(*pair.orphan);
    }

    void apply(const Rule& rule, std::vector<Pair> pairs) {
        std::erase_if(pairs, [&](const Pair& pair) { return !isFree(pair); });
        // Not all need agree: a damaged master must keep its copy, which is the witness against it.
        if (agreementOf(pairs) < 0.5) return;
        for (const Pair& pair : pairs) {
            if (!isFree(pair)) continue;
            take(pair);
            ruleOfStray_.emplace(*pair.stray, rule);
        }
    }

    void pairByValues() {
        using Sample = std::pair<Shape, std::string>;
        std::map<Sample, std::pair<std::vector<const std::string*>, std::vector<const std::string*>>> alike;
        std::set<DType> dtypes;
        for (const std::string& stray : strays_) {
            const Source* copy = dataOf(stray);
            if (found_.contains(stray) || copy == nullptr || !isCastTarget(copy->dtype())) continue;
            // Where frozen parameters are not listed, a frozen norm may equal a trained one.
            if (!model_.listsFrozen && isFeatureless(table_.find(stray)->states[State::Weights])) continue;
            alike[{copy->shape(), sampleOf(*copy, copy->dtype())}].first.push_back(&stray);
            dtypes.insert(copy->dtype());
        }
        for (const std::string& orphan : orphans_) {
            const Source* own = dataOf(orphan);
            if (taken_.contains(orphan) || own == nullptr || own->firstLoss() != nullptr) continue;
            if (!isCastTarget(own->dtype()) || table_.find(orphan)->hasSeparateModuleCopy()) continue;
            for (const DType dtype : dtypes)
                alike[{own->shape(), sampleOf(*own, dtype)}].second.push_back(&orphan);
        }
        for (const auto& [sample, names] : alike) {
            const auto& [strays, orphans] = names;
            if (strays.size() == 1 && orphans.size() == 1 && isFree({strays[0], orphans[0]}))
                take({strays[0], orphans[0]});
        }
    }

    /// A stray that no list has under any name goes with the rest of its outermost module. If that is all
    /// unlisted, as frozen modules are at stage 1, it goes with the tensor before it.
    void renameUnlisted() {
        const std::unordered_set<std::string_view> strays(strays_.begin(), strays_.end());
        const Rule unchanged;
        std::map<std::string, const Rule*> ruleOfModule;
        const Rule* last = nullptr;
        for (const NamedTensor& saved : model_.module.tensors) {
            const auto rule = ruleOfStray_.find(saved.name);
            if (rule == ruleOfStray_.end() && strays.contains(saved.name)) continue;
            const Rule* own = rule != ruleOfStray_.end() ? &rule->second : &unchanged;
            ruleOfModule.emplace(firstPartOf(saved.name), own);
            if (last == nullptr) last = own;
        }
        for (const NamedTensor& saved : model_.module.tensors) {
            const auto ofModule = ruleOfModule.find(firstPartOf(saved.name));
            if (ofModule != ruleOfModule.end()) last = ofModule->second;
            const bool hasRule = ofModule != ruleOfModule.end() || !model_.listsFrozen;
            if (!hasRule || !strays.contains(saved.name) || !saved.name.starts_with(last->first)) continue;
            const std::string name = last->second + saved.name.substr(last->first.size());
            const bool isNew = table_.find(name) == nullptr && !taken_.contains(name);
            if (isNew && found_.emplace(saved.name, name).second) taken_.insert(name);
        }
    }

    const ModelFile& model_;
    const TensorTable& table_;
    Names strays_;
    Names orphans_;
    Respellings found_;
    std::unordered_set<std::string> taken_;
    std::unordered_map<std::string, Rule> ruleOfStray_;
};

/// In the order of `module`.
TensorTable united(const TensorTable& table, const Respellings& respellings) {
    TensorTable one;
    for (const Tensor& tensor : table) {
        const auto respelled = respellings.find(tensor.name);
        if (respelled == respellings.end()) {
            if (one.find(tensor.name) == nullptr) one[tensor.name] = tensor;
            continue;
        }
        const Tensor* own = table.find(respelled->second);
        Tensor& both = one[respelled->second];
        if (own != nullptr) both = *own;
        for (const State state : {State::Weights, State::Module}) {
            if (!both.states[state]) both.states[state] = tensor.states[state];
        }
    }
    return one;
}

}  // namespace

Respellings uniteSpellings(const ModelRank& rank) {
    if (rank.model.flatGroups.empty()) return {};
    Respellings respellings = Matcher(rank).match();
    if (respellings.empty()) return {};
    rank.table = united(rank.table, respellings);
    if (rank.number > 0) return respellings;

    const NamedTensor& example =
        *std::ranges::find_if(rank.model.module.tensors,
                              [&](const NamedTensor& saved) { return respellings.contains(saved.name); });
    const std::string message = fmt::format(
        "The model's state_dict() renames {}, such as {} to {}. Each is listed once, under the former name.",
        plural(std::ssize(respellings), "tensor"), respellings.at(example.name), example.name);
    rank.reading.report({Code::TwoSpellings, message});
    return respellings;
}

}  // namespace lens::deepspeed
