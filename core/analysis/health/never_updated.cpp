#include <fmt/format.h>

#include <set>

#include "core/analysis/health/rules.h"
#include "core/base/text.h"
#include "core/formats/json.h"
#include "core/transform/lora_names.h"
#include "core/values/place.h"

namespace lens {
namespace {

/// One of LoRA's factors starts at zero, and until that has moved the other gets no gradient.
class WaitingFactors {
public:
    explicit WaitingFactors(const std::vector<Measured>& all) {
        for (const Measured& one : all) {
            const LoraName name = parseLoraName(one.tensor.name);
            if (!name.isFactor()) continue;
            if (!startsAtZeroInLora(one.tensor.name)) {
                hasAnyBegun_ = hasAnyBegun_ || one.hasGradient();
            } else if (one.isAllZero()) {
                stillZero_.emplace(name.wrapper, name.adapter);
            }
        }
    }

    bool includes(const Tensor& tensor) const {
        const LoraName name = parseLoraName(tensor.name);
        if (!name.isFactor() || startsAtZeroInLora(tensor.name)) return false;
        return !hasAnyBegun_ || stillZero_.contains({name.wrapper, name.adapter});
    }

private:
    std::set<std::pair<std::string, std::string>> stillZero_;
    bool hasAnyBegun_ = false;
};

bool isBiasOfKeys(const std::string& name) {
    return mentionsAny(name, {".k_proj.bias", ".key.bias", ".k_lin.bias", ".to_k.bias"});
}

/// Softmax ignores a shift of all keys, so without rotary positions their bias gets only rounding noise, or
/// nothing.
bool doBiasesOfKeysLearn(const std::vector<Measured>& all) {
    int learningOverSilent = 0;
    for (const Measured& one : all) {
        if (isBiasOfKeys(one.tensor.name)) learningOverSilent += one.hasGradient() ? 1 : -1;
    }
    return learningOverSilent > 0;
}

/// fp16 training skips the steps whose gradients overflow, as many of the first do.
std::optional<int64_t> stepsTaken(const RunFacts& facts) {
    if (!facts.step || facts.clientStateJson.empty()) return facts.step;
    const Json state = parseConfig(facts.clientStateJson);
    const Json& skipped = member(state, "skipped_steps");
    return *facts.step - (skipped.is_number_unsigned() ? std::min(skipped.get<int64_t>(), *facts.step) : 0);
}

/// The numbers of the experts that it stacks, and that have had no gradient.
std::vector<std::string> silentExpertsOf(const TensorMeasures& measures) {
    std::vector<std::string> experts;
    for (size_t expert = 0; expert < measures.experts.size(); ++expert) {
        if (measures.experts[expert].updateSize == 0) experts.push_back(std::to_string(expert));
    }
    return experts;
}

Finding findingOfNoGradient(const std::vector<const Measured*>& silent) {
    std::vector<std::string> names(silent.size());
    std::ranges::transform(silent, names.begin(), [](const Measured* one) { return one->tensor.name; });
    const bool isOne = names.size() == 1;
    const std::string message = fmt::format(
        "{0} never got a gradient{2}. The optimizer holds {1}, but Adam's averages are all zero there. "
        "Look for a detached or unused branch, or an expert that gets no tokens; or freeze {1} if that is "
        "meant.",
        isOne ? names[0] : plural(std::ssize(names), "tensor"), isOne ? "it" : "them",
        std::ranges::any_of(silent, &Measured::hasGradient) ? " in some experts" : "");
    Finding finding(Code::NeverUpdated, message, {}, names);
    constexpr size_t kMostDetails = 8;
    for (const Measured* one : silent) {
        if (one->hasGradient() && finding.details.size() < kMostDetails)
            finding.details.push_back(fmt::format("In {}: expert {}.", one->tensor.name,
                                                  listNames(silentExpertsOf(one->measures))));
    }
    return finding;
}

}  // namespace

Findings findNeverUpdated(const std::vector<Measured>& all, const RunFacts& facts) {
    const auto isSilent = [](const Measured& one) {
        return one.isWhole() && one.isTrained() &&
               (one.measures.updateSize == 0 || !silentExpertsOf(one.measures).empty());
    };
    if (std::ranges::none_of(all, &Measured::hasGradient) || std::ranges::none_of(all, isSilent)) return {};

    // A layer that starts at zero keeps the gradient from all before it until it has moved, which after a
    // warm-up from zero takes two steps. An expert may wait longer for its first token.
    constexpr int64_t kFewestSteps = 3;
    constexpr int64_t kFewestStepsOfExpert = 4;
    const int64_t steps = stepsTaken(facts).value_or(kFewestStepsOfExpert);
    const WaitingFactors waiting(all);
    const bool doKeyBiasesLearn = doBiasesOfKeysLearn(all);
    std::vector<const Measured*> silent;
    for (const Measured& one : all) {
        if (!isSilent(one) || waiting.includes(one.tensor) ||
            (isBiasOfKeys(one.tensor.name) && !doKeyBiasesLearn))
            continue;
        const bool isOfExperts = !one.measures.experts.empty() || Place::of(one.tensor.name).anyExpert() >= 0;
        if (steps >= (isOfExperts ? kFewestStepsOfExpert : kFewestSteps)) silent.push_back(&one);
    }
    return silent.empty() ? Findings() : Findings{findingOfNoGradient(silent)};
}

}  // namespace lens
