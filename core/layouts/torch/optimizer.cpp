#include "core/layouts/torch/optimizer.h"

#include <re2/re2.h>

#include <algorithm>
#include <unordered_map>

#include "core/model/derived.h"

namespace lens::torch {
namespace {

/// torch removes its wrappers from some names and not from others, and PEFT its adapter's.
std::string withoutWrappers(std::string name) {
    static const RE2 kWrapper(R"(_orig_mod\.|_checkpoint_wrapped_module\.|modules_to_save\.[^.]+\.)");
    static const RE2 kAfterAdaptersPart(R"((\.lora_\w+|\.trainable_tokens_delta)(?:\.[^.]+)*?(\.bias)?$)");
    RE2::GlobalReplace(&name, kWrapper, "");
    RE2::Replace(&name, kAfterAdaptersPart, R"(\1\2)");
    return name;
}

Json settingsIn(const Optimizer::Fields& fields) {
    Json settings = Json::object();
    for (const char* key : {"lr", "weight_decay", "name", "params"}) {
        if (const auto found = fields.find(key); found != fields.end())
            settings[key] = found->second->value();
    }
    return settings;
}

Group groupWith(const Json& settings, int index) {
    const Json& name = member(settings, "name");
    return {index, name.is_string() ? name.get<std::string>() : "", numberIn(member(settings, "lr")),
            numberIn(member(settings, "weight_decay"))};
}

/// By the name of the parameter.
std::map<std::string, Group> groupsOf(const Optimizer& optimizer) {
    std::map<std::string, Group> groups;
    const auto addListed = [&](const Json& settings, int index) {
        for (const Json& name : member(settings, "params")) {
            if (name.is_string()) groups[name.get<std::string>()] = groupWith(settings, index);
        }
    };
    int listed = 0;
    for (const Json& settings :
         optimizer.allSettings != nullptr ? optimizer.allSettings->value() : Json::array())
        addListed(settings, listed++);

    std::vector<Group> distinct;  // where only the parameters have settings
    for (const auto& [owner, fields] : optimizer.settings) {
        const Json settings = settingsIn(fields);
        if (const auto index = parseDigits(owner)) {
            addListed(settings, static_cast<int>(*index));
            continue;
        }
        Group group = groupWith(settings, 0);
        auto same = std::ranges::find(distinct, group);
        if (same == distinct.end()) same = distinct.insert(same, group);
        group.index = static_cast<int>(same - distinct.begin());
        groups[owner] = group;
    }
    return groups;
}

class OptimizerMatch {
public:
    OptimizerMatch(Reading& reading, TensorTable& model) : reading_(reading), model_(model) {
        for (Tensor& tensor : model) {
            const auto [known, isNew] = byName_.try_emplace(withoutWrappers(tensor.name), &tensor);
            if (!isNew) known->second = nullptr;
        }
    }

    void add(const Optimizer& optimizer) {
        const std::map<std::string, Group> groups = groupsOf(optimizer);
        for (const auto& [name, group] : groups) {
            Tensor* tensor = find(name);
            if (tensor != nullptr) listed_.insert(tensor);
            if (optimizer.states.empty()) claim(tensor, group, {});  // as plain SGD keeps no state
        }
        std::vector<std::string> strangers;
        for (const auto& [name, fields] : optimizer.states) {
            const auto group = groups.find(name);
            if (find(name) == nullptr) strangers.push_back(name);
            claim(find(name), group != groups.end() ? group->second : Group(), fields);
        }
        // If it knows none of this model's names, it is another model's.
        if (strangers.size() < optimizer.states.size())
            unsaved_.insert(unsaved_.end(), strangers.begin(), strangers.end());
        if (groups.empty() && optimizer.states.empty()) isComplete_ = false;
    }

    void finish() {
        std::vector<Tensor*> trained;
        for (Tensor& tensor : model_) {
            if (claims_.contains(&tensor)) trained.push_back(&tensor);
        }
        std::ranges::stable_sort(trained, {},
                                 [this](Tensor* tensor) { return claims_[tensor][0].group.index; });
        for (Tensor* tensor : trained) {
            // Two optimizers with the same names are of two models, and nothing says which is this one's.
            if (claims_[tensor].size() == 1) apply(claims_[tensor][0], *tensor);
            if (claims_[tensor].size() > 1) isComplete_ = false;
        }
        if (isComplete_ && !trained.empty()) markFrozen(trained);
        report();
    }

private:
    struct Claim {
        Group group;
        Optimizer::Fields fields;
    };

    Tensor* find(const std::string& name) {
        Tensor* tensor = model_.find(name);
        const auto unwrapped = byName_.find(withoutWrappers(name));
        if (tensor == nullptr && unwrapped != byName_.end()) tensor = unwrapped->second;
        return tensor != nullptr && tensor->isAlias() ? model_.find(tensor->owner) : tensor;
    }

    void claim(Tensor* tensor, const Group& group, const Optimizer::Fields& fields) {
        if (tensor != nullptr) claims_[tensor].push_back({group, fields});
        if (tensor == nullptr) isComplete_ = false;
    }

    void apply(const Claim& claim, Tensor& tensor) {
        tensor.kind = TensorKind::Parameter;
        tensor.group = reading_.groupNumber(claim.group);
        for (const auto& [field, entry] : claim.fields) {
            if (!entry->tensor || entry->tensor->shape() != tensor.weights().shape()) continue;
            if (field == "exp_avg") tensor.states[State::ExpAvg] = entry->tensor;
            if (field == "exp_avg_sq") tensor.states[State::ExpAvgSq] = entry->tensor;
            if (field.find("master") != std::string::npos || field.find("fp32") != std::string::npos) {
                withMasters_.push_back(tensor.name);
                masterField_ = field;
            }
        }
    }

    /// The second name of a tie has no state either, nor has a buffer. So only a weight or a bias counts, and
    /// only if it is like no trained tensor.
    void markFrozen(const std::vector<Tensor*>& trained) {
        std::map<Shape, std::vector<const Tensor*>> unsampled;
        for (const Tensor* tensor : trained) unsampled[tensor->weights().shape()].push_back(tensor);
        std::set<std::string> samples;
        for (Tensor& tensor : model_) {
            if (tensor.group >= 0 || tensor.isAlias() || listed_.contains(&tensor) ||
                tensor.kind != TensorKind::Parameter || !isNamedLikeAParameter(tensor.name))
                continue;
            reading_.job().throwIfCancelled();
            const auto alike = unsampled.find(tensor.weights().shape());
            try {
                if (alike != unsampled.end()) {
                    for (const Tensor* other : std::exchange(alike->second, {}))
                        samples.insert(sampleOf(other->weights(), other->weights().dtype()));
                    if (samples.contains(sampleOf(tensor.weights(), tensor.weights().dtype()))) continue;
                }
                tensor.kind = TensorKind::Frozen;
            } catch (const Error&) {
                return;  // with damaged files it stays unknown
            }
        }
    }

    void report() {
        if (!unsaved_.empty()) {
            reading_.report(
                {Code::NotSaved,
                 fmt::format("The optimizer trained {}, which this model lacks. If it is not another "
                             "model's, what was learned there was not saved.",
                             listNames(unsaved_))});
        } else if (!isComplete_) {
            reading_.report({Code::UnreadOptimizer,
                             "Some of the optimizer's state has no name that tells which of this model's "
                             "tensors it belongs to, and is not shown."});
        }
        if (withMasters_.empty()) return;
        const std::string message =
            fmt::format("The optimizer keeps a '{}' of these, which may be more precise and is not exported. "
                        "Keep the checkpoint if you need it.",
                        masterField_);
        reading_.report({Code::UnmatchedMasters, message, {}, withMasters_});
    }

    Reading& reading_;
    TensorTable& model_;
    std::unordered_map<std::string, Tensor*> byName_;  // null where two are alike
    std::unordered_map<Tensor*, std::vector<Claim>> claims_;
    std::set<const Tensor*> listed_;  // by a group, which may also list frozen ones
    bool isComplete_ = true;
    std::vector<std::string> unsaved_;
    std::vector<std::string> withMasters_;
    std::string masterField_;
};

}  // namespace

void addOptimizers(Reading& reading, const Optimizers& optimizers, TensorTable& model) {
    if (optimizers.byKey.empty()) return;
    OptimizerMatch match(reading, model);
    for (const auto& [key, optimizer] : optimizers.byKey) match.add(optimizer);
    match.finish();
}

}  // namespace lens::torch
