#pragma once

#include "core/base/finding.h"
#include "core/values/comparison.h"
#include "core/values/tensor_info.h"

namespace lens {

struct TensorDiff {
    /// Rounded: one side is exactly the other in a narrower dtype.
    enum class Status { Same, Changed, Rounded, OnlyInFirst, OnlyInSecond, OtherShape, Unreadable };

    std::string name;
    Status status = Status::Same;
    std::optional<TensorForm> first;
    std::optional<TensorForm> second;
    Comparison comparison;

    /// Whether the values could not be compared at all.
    bool isMismatch() const { return status >= Status::OnlyInFirst; }
    std::string describe() const;
};

std::string_view nameOf(TensorDiff::Status status);

struct Diff {
    std::vector<TensorDiff> tensors;
    Findings damage;  // of either side, since it can hide differences

    int64_t differing() const;
    std::string summary() const;
};

}  // namespace lens
