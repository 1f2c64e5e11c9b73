#pragma once

#include <optional>

#include "core/analysis/run_sampler.h"
#include "core/analysis/scan.h"
#include "core/model/tensor.h"

namespace lens {

/// Adam's two moments of a tensor, or of a part of one. `TensorMeasures::updateSize` says what their size is.
struct AdamState {
    /// Nothing if either was not saved, or is lost.
    static std::optional<AdamState> of(const Tensor& tensor);

    AdamState part(Range elements) const;

    SourcePtr average;
    SourcePtr squaredAverage;
};

/// One per thread.
class UpdateSampler {
public:
    explicit UpdateSampler(size_t tensors) : averages_(tensors), squaredAverages_(tensors) {}

    double sizeOf(const AdamState& state);

private:
    RunSampler averages_;
    RunSampler squaredAverages_;
    WorkerBuffers scratch_;
};

/// For moments whose sample was all zero: reads on until the first gradient, or to their end.
double searchForUpdate(const AdamState& state, Job& job);

}  // namespace lens
