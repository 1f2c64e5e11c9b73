// The faults of training, a file for each. docs/health.md has their rules.

#pragma once

#include <algorithm>

#include "core/model/tensor.h"
#include "core/values/overview.h"
#include "core/values/run.h"

namespace lens {

/// A tensor that is no alias, with what was read of it.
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

inline bool mentionsAny(const std::string& name, std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(
        words, [&name](std::string_view word) { return name.find(word) != std::string::npos; });
}

/// A fault that runs through the whole model must not bury the other findings.
Findings withTailAsOne(Findings findings, std::string_view whatTheyShare);

Findings findOutliers(const std::vector<Measured>& all, const RunFacts& facts);
Findings findDeadRows(const std::vector<Measured>& all);
Findings findNeverUpdated(const std::vector<Measured>& all, const RunFacts& facts);

}  // namespace lens
