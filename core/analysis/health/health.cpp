#include "core/analysis/health/health.h"

#include <fmt/format.h>

#include "core/analysis/health/rules.h"
#include "core/base/text.h"

namespace lens {
namespace {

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

}  // namespace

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

Findings judgeHealth(const Checkpoint& checkpoint, std::span<const TensorMeasures> measures) {
    std::vector<Measured> all;
    for (size_t i = 0; i < measures.size(); ++i) {
        if (!checkpoint.tensors.at(i).isAlias()) all.push_back({checkpoint.tensors.at(i), measures[i]});
    }
    Findings findings = findOddValues(all);
    append(findings,
           withTailAsOne(findOutliers(all, checkpoint.facts), "are of quite another size than their peers"));
    append(findings, withTailAsOne(findDeadRows(all), "have rows with nothing but zeros"));
    append(findings, findNeverUpdated(all, checkpoint.facts));
    sortWorstFirst(findings);
    return findings;
}

}  // namespace lens
