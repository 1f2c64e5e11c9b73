// An adapter does not record which way round its weight is stored. The shapes tell, except for a square
// weight, and there a wrong guess gives a model that loads and computes something else. So a square weight
// goes by what is known of its class, or else by the weights around it.

#include "core/transform/lora_targets.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <set>

#include "core/base/error.h"

namespace lens {
namespace {

/// By module: whether its weight is inputs x outputs.
using Orientations = std::map<std::string, bool>;

/// What all the chosen modules agree on.
std::optional<bool> verdictOf(const Orientations& known,
                              const std::function<bool(const std::string&)>& isChosen) {
    std::set<bool> votes;
    for (const auto& [module, isTransposed] : known) {
        if (isChosen(module)) votes.insert(isTransposed);
    }
    return votes.size() == 1 ? std::optional(*votes.begin()) : std::nullopt;
}

bool isSquare(const LoraFactors& factors) {
    return factors.a->shape().size() == 2 && factors.a->shape()[1] == factors.b->shape()[0];
}

void requireMatrices(const LoraFactors& factors) {
    const Shape& a = factors.a->shape();
    const Shape& b = factors.b->shape();
    if (a.size() >= 2 && b.size() == a.size() && a[0] == b[1] && factors.b->count() == b[0] * b[1]) return;
    throw Error(
        Code::CannotMerge,
        "The adapter of {} is not a pair of matrices ({} and {}), and so cannot be merged here. Merge it "
        "in PEFT.",
        factors.module, formatShape(a), formatShape(b));
}

[[noreturn]] void throwOtherShape(const LoraFactors& factors, const Item& weight) {
    Shape product = factors.a->shape();
    product[0] = factors.b->shape()[0];
    if (factors.isEmbedding) std::ranges::reverse(product);
    throw Error(Code::WrongBase,
                "The adapter of {} has the shape {}, but the base's {} has {}. Supply the base that it was "
                "trained on.",
                factors.module, formatShape(product), leafOf(weight.name),
                formatShape(weight.source->shape()));
}

[[noreturn]] void throwUnclearOrientation(const std::string& name) {
    throw Error(Code::CannotMerge,
                "{} is square, and nothing shows whether it is stored as inputs x outputs or the other way "
                "round. Merge it in PEFT.",
                name);
}

class TargetFinder {
public:
    TargetFinder(BaseModel& model, const LoraConfig& config, const Architecture* architecture)
        : model_(model), config_(config), architecture_(architecture) {}

    /// Its orientation is still open if it is square.
    LoraTarget locate(const LoraFactors& factors) {
        requireMatrices(factors);
        std::vector<std::string> parameters = config_.parametersTargetedIn(factors.module);
        const std::string weightName = factors.module + ".weight";
        if (!parameters.empty() && model_.find(weightName) == nullptr &&
            std::ranges::none_of(parameters, [&](const auto& name) { return model_.find(name) != nullptr; }))
            model_.adaptable(parameters[0]);  // for its refusal
        std::erase_if(parameters, [&](const std::string& name) { return model_.find(name) == nullptr; });
        return parameters.empty() ? locateLayer(factors, model_.adaptable(weightName))
                                  : locateParameter(factors, parameters);
    }

    void orient(LoraTarget& target) {
        const LoraFactors& factors = *target.factors;
        if (!isSquare(factors) || factors.isEmbedding) return;
        std::optional<bool> isTransposed = false;
        if (target.layout.experts > 1) {
            isTransposed = areExpertsTransposed(target.weight->name);
        } else if (config_.parametersTargetedIn(factors.module).empty() ||
                   target.weight->name.ends_with(".weight")) {
            isTransposed = isConv1D(factors.module);
        }
        if (!isTransposed) throwUnclearOrientation(target.weight->name);
        target.layout.isTransposed = *isTransposed;
    }

private:
    LoraTarget locateLayer(const LoraFactors& factors, Item& weight) {
        config_.requireRank(factors.module, factors.rank());
        const Shape& shape = weight.source->shape();
        const bool mayBeConv1D = shape.size() == 2 && !ProductLayout().fits(shape, factors);
        const ProductLayout layout{.isTransposed = factors.isEmbedding || mayBeConv1D};
        if (!layout.fits(shape, factors)) throwOtherShape(factors, weight);
        if (!isSquare(factors) && !factors.isEmbedding) layers_[factors.module] = layout.isTransposed;
        return {&weight, &factors, layout, config_.scaleOf(factors.module)};
    }

    /// PEFT nests a wrapper for each parameter of a module, in an order that no file records.
    LoraTarget locateParameter(const LoraFactors& factors, const std::vector<std::string>& parameters) {
        std::vector<LoraTarget> fitting;
        for (const std::string& name : parameters) {
            Item& weight = model_.adaptable(name);
            const Shape& shape = weight.source->shape();
            const int64_t experts = shape.size() == 3 ? std::max<int64_t>(shape[0], 1) : 1;
            ProductLayout layout{experts, experts > 1};
            if (!layout.fits(shape, factors)) layout.isTransposed = false;
            if (layout.fits(shape, factors))
                fitting.push_back({&weight, &factors, layout, config_.scaleOf(name)});
        }
        if (fitting.empty()) throwOtherShape(factors, model_.adaptable(parameters[0]));
        if (fitting.size() > 1) {
            throw Error(
                Code::CannotMerge,
                "An adapter of {} fits both {} and {}, and nothing says which it was trained on. Merge it "
                "in PEFT.",
                factors.module, leafOf(fitting[0].weight->name), leafOf(fitting[1].weight->name));
        }
        const LoraTarget& target = fitting[0];
        config_.requireRank(target.weight->name, factors.rank() / target.layout.experts);
        if (target.layout.experts > 1 && !isSquare(factors))
            experts_[target.weight->name] = target.layout.isTransposed;
        return target;
    }

    std::optional<bool> areExpertsTransposed(const std::string& name) const {
        const Renaming* rule =
            architecture_ != nullptr ? architecture_->spelling.published(name).rule : nullptr;
        if (rule != nullptr && rule->kind == Renaming::Kind::Transpose)
            return std::nullopt;  // stored either way
        // Up to 0.18.1, PEFT takes any stack for experts x inputs x outputs.
        if (config_.isOlderThan("0.18.2")) return true;
        return verdictOf(experts_, [](const auto&) { return true; });
    }

    /// PEFT corrects `fan_in_fan_out` at each layer, so the config holds it only for the last.
    std::optional<bool> isConv1D(const std::string& module) {
        if (architecture_ != nullptr) return architecture_->isConv1D(module);
        if (!hasSeenBiases_) learnFromBiases();
        const bool flag = config_.isSet("fan_in_fan_out");
        if (std::ranges::all_of(layers_, [flag](const auto& layer) { return layer.second == flag; }))
            return flag;
        if (model_.find(module + ".bias") == nullptr) return false;  // a Conv1D always has one
        const auto namesakes =
            verdictOf(layers_, [&](const auto& other) { return leafOf(other) == leafOf(module); });
        if (namesakes) return namesakes;
        return verdictOf(layers_, [&](const auto& other) { return parentOf(other) == parentOf(module); });
    }

    /// A bias is as long as its layer has outputs.
    void learnFromBiases() {
        hasSeenBiases_ = true;
        for (const Item& item : model_.items()) {
            const Shape& shape = item.source->shape();
            if (!item.name.ends_with(".weight") || item.origin->quantized) continue;
            if (shape.size() != 2 || shape[0] == shape[1]) continue;
            const std::string module = parentOf(item.name);
            if (const Item* bias = model_.find(module + ".bias"))
                layers_[module] = bias->source->count() == shape[1];
        }
    }

    BaseModel& model_;
    const LoraConfig& config_;
    const Architecture* architecture_;
    Orientations layers_;
    Orientations experts_;
    bool hasSeenBiases_ = false;
};

}  // namespace

std::vector<LoraTarget> findTargets(BaseModel& model, const std::map<std::string, LoraFactors>& factors,
                                    const LoraConfig& config, const Architecture* architecture) {
    TargetFinder finder(model, config, architecture);
    std::vector<LoraTarget> targets;
    targets.reserve(factors.size());
    for (const auto& [wrapper, pair] : factors) targets.push_back(finder.locate(pair));
    for (LoraTarget& target : targets) finder.orient(target);
    return targets;
}

}  // namespace lens
