#pragma once

#include <string>
#include <vector>

#include "core/analysis/comparison.h"
#include "core/model/checkpoint.h"

namespace lens {

struct TensorDiff {
    /// Rounded: one side is exactly the other in a narrower dtype.
    enum class Status { Same, Changed, Rounded, OnlyInFirst, OnlyInSecond, OtherShape, Unreadable };

    std::string name;
    Status status = Status::Same;
    SourcePtr first;
    SourcePtr second;
    Comparison comparison;

    std::string describe() const;
};

std::string_view nameOf(TensorDiff::Status status);

struct Diff {
    std::vector<TensorDiff> tensors;
    Findings damage;  // of either side, since it can hide differences

    int64_t differing() const;
    std::string summary() const;
};

Diff diff(const Checkpoint& first, const Checkpoint& second, Job& job);

struct LayerChange {
    std::string layer;    // a name up to its first number, such as "model.layers.3"
    double relative = 0;  // the largest finite one among its tensors
};

std::vector<LayerChange> changeByLayer(const Diff& diff);

}  // namespace lens
