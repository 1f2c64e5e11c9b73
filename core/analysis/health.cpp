#include "core/analysis/health.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/analysis/outliers.h"
#include "core/analysis/tensor_tally.h"
#include "core/base/text.h"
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

bool hasDeadRows(const Measured& one) {
    const ZeroRows& zero = one.measures.zeroRows;
    if (zero.count == 0 || !one.isTrained() || one.isAllZero() || startsAtZeroInLora(one.tensor.name))
        return false;
    // A table has a padding token, a few reserved ones, and rows that round its length up.
    if (isLookupTable(one.tensor))
        return zero.count - zero.atEnd > std::max<int64_t>(1, one.tensor.weights().shape()[0] / 100);
    // One under any other name may still have its padding token, which is nearly always the first.
    const bool mayBePadding = zero.count == 1 && zero.first == 0 && !Place::of(one.tensor.name).isInLayer();
    return !mayBePadding;
}

Findings findDeadRows(const std::vector<Measured>& all) {
    Findings findings;
    for (const Measured& one : all) {
        if (!hasDeadRows(one)) continue;
        const ZeroRows& zero = one.measures.zeroRows;
        const std::string message = fmt::format(
            "{} has {} of {} with nothing but zeros, the first at row {}. Those outputs are dead. Unless you "
            "pruned "
            "them, compare with earlier steps to see when they died.",
            one.tensor.name, plural(zero.count, "row"),
            formatExact(one.tensor.weights().count() / rowLengthOf(one.tensor)), formatExact(zero.first));
        findings.push_back({Code::DeadRows, message, {}, {one.tensor.name}});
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
                hasAnyBegun_ = hasAnyBegun_ || one.measures.updateSize > 0;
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

/// Softmax ignores a shift of all keys, so this bias gets only rounding noise, or nothing.
bool isBiasOfKeys(const std::string& name) {
    return mentionsAny(name, {".k_proj.bias", ".key.bias", ".k_lin.bias", ".to_k.bias"});
}

/// In the first step, a layer that starts at zero keeps the gradient from all before it. An expert may wait a
/// few more for its first token.
bool isTooEarlyToTell(const Tensor& tensor, std::optional<int64_t> step) {
    return step && *step < (Place::of(tensor.name).anyExpert() >= 0 ? 4 : 2);
}

Findings findNeverUpdated(const std::vector<Measured>& all, const RunFacts& facts) {
    const auto hasGradient = [](const Measured& one) { return one.measures.updateSize > 0; };
    const auto isSilent = [&facts](const Measured& one) {
        return one.isWhole() && one.isTrained() && one.measures.updateSize == 0 &&
               !isTooEarlyToTell(one.tensor, facts.step);
    };
    if (std::ranges::none_of(all, hasGradient) || std::ranges::none_of(all, isSilent)) return {};

    const WaitingFactors waiting(all);
    std::vector<std::string> names;
    for (const Measured& one : all) {
        if (isSilent(one) && !waiting.includes(one.tensor) && !isBiasOfKeys(one.tensor.name))
            names.push_back(one.tensor.name);
    }
    if (names.empty()) return {};
    const bool isOne = names.size() == 1;
    const std::string message = fmt::format(
        "{0} never got a gradient. The optimizer holds {1}, but Adam's averages for {1} are all zero. Look "
        "for a "
        "detached or unused branch, or an expert that gets no tokens; or freeze {1} if that is meant.",
        isOne ? names[0] : plural(std::ssize(names), "tensor"), isOne ? "it" : "them");
    return {{Code::NeverUpdated, message, {}, names}};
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
    append(findings, withTailAsOne(findOutliers(checkpoint, measures),
                                   "are of quite another size than in other layers"));
    append(findings, withTailAsOne(findDeadRows(all), "have rows with nothing but zeros"));
    append(findings, findNeverUpdated(all, checkpoint.facts));
    sortWorstFirst(findings);
    return findings;
}

}  // namespace lens
