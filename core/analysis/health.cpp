#include "core/analysis/health.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/analysis/outliers.h"
#include "core/analysis/tensor_tally.h"
#include "core/base/text.h"
#include "core/formats/json.h"
#include "core/transform/lora_names.h"
#include "core/values/place.h"

namespace lens {
namespace {

struct Measured {
    const Tensor& tensor;
    const TensorMeasures& measures;

    bool isWhole() const { return measures.basis == TensorMeasures::Basis::Whole; }
    bool isAllZero() const {
        const int64_t zeros = measures.statistics.census.zeros;
        return isWhole() && zeros > 0 && zeros == tensor.weights().count();
    }
    bool hasGradient() const { return measures.updateSize.value_or(0) != 0; }
    bool isTrained() const {
        return tensor.kind == TensorKind::Parameter && isCastable(tensor.weights().dtype(), tensor.quantized);
    }
};

bool mentionsAny(const std::string& name, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(
        words, [&name](std::string_view word) { return name.find(word) != std::string::npos; });
}

Findings findOddValues(const std::vector<Measured>& all) {
    Finding nonFinite(
        Code::NonFinite,
        "Parameters hold NaN or Inf: training diverged, or the data is corrupt. Use an earlier step.");
    Finding nonFiniteBuffers(Code::NonFiniteBuffer, "Buffers hold NaN or Inf, which is usual for masks.");
    Finding zero(Code::AllZero, "Parameters are all zero, which is usual for untrained biases and LoRA's B.");
    Finding large(Code::BeyondFp16, "Values lie beyond fp16's range of ±65504: export as bf16 or fp32.");

    for (const Measured& one : all) {
        const Tensor& tensor = one.tensor;
        const Census& census = one.measures.statistics.census;
        const bool isBuffer = tensor.kind == TensorKind::Buffer;
        const auto noteIf = [&tensor](bool applies, Finding& finding) {
            if (applies) finding.tensors.push_back(tensor.name);
        };
        noteIf(census.nonFinite() > 0, isBuffer ? nonFiniteBuffers : nonFinite);
        noteIf(!isBuffer && one.isAllZero(), zero);
        noteIf(census.beyondFp16 > 0 && isCastable(tensor.weights().dtype(), tensor.quantized), large);
    }
    Findings findings{nonFinite, nonFiniteBuffers, zero, large};
    std::erase_if(findings, [](const Finding& finding) { return finding.tensors.empty(); });
    return findings;
}

/// A row for each token or position.
bool isLookupTable(const Tensor& tensor) {
    return tensor.weights().shape().size() == 2 &&
           mentionsAny(lowerCase(tensor.name),
                       {"emb", "wte.", "wpe.", "tok", "shared.weight", "lm_head", "output_layer"});
}

/// A table has a padding token, a few reserved ones, and rows that round its length up.
bool areOnlyPadding(const ZeroRows& zero, const Tensor& tensor) {
    // One under any other name may still have its padding token, which is nearly always the first.
    if (!isLookupTable(tensor))
        return zero.count == 1 && zero.first == 0 && !Place::of(tensor.name).isInLayer();
    const int64_t rows = tensor.weights().shape()[0];
    return zero.atEnd <= std::max<int64_t>(128, rows / 10) &&
           zero.count - zero.atEnd <= std::max<int64_t>(1, rows / 100);
}

std::string roleInStack(const Tensor& tensor) {
    const Place place = Place::of(tensor.name);
    return place.stack + ' ' + place.role;
}

Finding findingOfDeadRows(const Measured& one) {
    const ZeroRows& zero = one.measures.zeroRows;
    const Divisions divisions = Divisions::of(one.tensor);
    const int64_t rows = one.tensor.weights().count() / divisions.row;
    const int64_t rowsOfExpert = divisions.expert / divisions.row;
    const std::string first = rowsOfExpert > 0 ? fmt::format("{} of expert {}", zero.first % rowsOfExpert,
                                                             zero.first / rowsOfExpert)
                                               : formatExact(zero.first);
    const std::string message =
        fmt::format("{} has {} of {} with nothing but zeros, the first at row {}. Those outputs are dead. "
                    "Unless you pruned them, compare with earlier steps to see when they died.",
                    one.tensor.name, plural(zero.count, "row"), formatExact(rows), first);
    return {Code::DeadRows, message, {}, {one.tensor.name}};
}

Findings findDeadRows(const std::vector<Measured>& all) {
    const auto isSuspect = [](const Measured& one) {
        const Tensor& tensor = one.tensor;
        return one.measures.zeroRows.count > 0 && one.isTrained() && !startsAtZeroInLora(tensor.name) &&
               !mentionsAny(tensor.name, {"bias"}) && !areOnlyPadding(one.measures.zeroRows, tensor);
    };
    if (std::ranges::none_of(all, isSuspect)) return {};

    // A matrix that is all zero may just have started so, but then so have most of its peers.
    std::map<std::string, int> liveOverZero;
    for (const Measured& one : all) {
        if (one.isTrained()) liveOverZero[roleInStack(one.tensor)] += one.isAllZero() ? -1 : 1;
    }
    Findings findings;
    for (const Measured& one : all) {
        if (isSuspect(one) && (!one.isAllZero() || liveOverZero[roleInStack(one.tensor)] > 0))
            findings.push_back(findingOfDeadRows(one));
    }
    return findings;
}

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

/// A fault that runs through the whole model must not bury the other findings.
Findings withTailAsOne(Findings findings, std::string_view whatTheyShare) {
    constexpr size_t kMostSingly = 8;
    if (findings.size() <= kMostSingly + 1) return findings;
    Finding tail(
        findings[0].code,
        fmt::format("{} more tensors {}.", formatExact(static_cast<int64_t>(findings.size() - kMostSingly)),
                    whatTheyShare));
    for (size_t i = kMostSingly; i < findings.size(); ++i) tail.tensors.push_back(findings[i].tensors[0]);
    findings.resize(kMostSingly + 1, tail);
    findings.back() = std::move(tail);
    return findings;
}

}  // namespace

Findings judgeHealth(const Checkpoint& checkpoint, std::span<const TensorMeasures> measures) {
    std::vector<Measured> all;
    for (size_t i = 0; i < measures.size(); ++i) {
        if (!checkpoint.tensors.at(i).isAlias()) all.push_back({checkpoint.tensors.at(i), measures[i]});
    }
    Findings findings = findOddValues(all);
    append(findings,
           withTailAsOne(findOutliers(checkpoint, measures), "are of quite another size than their peers"));
    append(findings, withTailAsOne(findDeadRows(all), "have rows with nothing but zeros"));
    append(findings, findNeverUpdated(all, checkpoint.facts));
    sortWorstFirst(findings);
    return findings;
}

}  // namespace lens
