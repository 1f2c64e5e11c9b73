#pragma once

#include <optional>
#include <vector>

#include "core/base/finding.h"
#include "core/values/precision.h"
#include "core/values/statistics.h"

namespace lens {

/// The rows of a matrix that hold nothing but zeros.
struct ZeroRows {
    int64_t count = 0;
    int64_t first = 0;
    int64_t atEnd = 0;  // how many of them follow the last row with a value
};

/// What was read of one tensor.
struct TensorMeasures {
    /// Nothing: it is lost, or its bytes are no numbers.
    enum class Basis { Nothing, Sample, Whole };

    Basis basis = Basis::Nothing;
    Statistics statistics;
    ZeroRows zeroRows;  // only known of the whole
    /// The root mean square of Adam's `exp_avg / sqrt(exp_avg_sq)`: its next step, in learning rates. It
    /// comes from a sample, but in an exact overview it is zero only if all of both moments is.
    std::optional<double> updateSize;
    /// Of a tensor that stacks several experts, once it was read whole: the statistics and update size of
    /// each.
    std::vector<TensorMeasures> experts;
};

/// The whole model at a glance.
struct Overview {
    /// Quick: what an earlier pass left in the cache, or else samples.
    enum class Effort { Quick, Exact };

    std::vector<TensorMeasures> tensors;  // in the order of the checkpoint's list
    bool isExact = false;
    Findings findings;  // about the values
};

/// What an export in some precision would do to each tensor.
struct RoundingErrors {
    Precision precision;
    bool isExact = false;  // or else from samples
    /// The norm of the change over that of the weights; nothing for what is lost, or is never cast.
    std::vector<std::optional<double>> tensors;
};

}  // namespace lens
