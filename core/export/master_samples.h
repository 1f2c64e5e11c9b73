#pragma once

#include <vector>

#include "core/base/job.h"
#include "core/model/tensor.h"

namespace lens {

struct MasterMismatch {
    const Tensor* tensor = nullptr;
    int64_t position = 0;
};

/// Holds a few runs of every rank's share of each master against its witness, which has the master's shape.
std::vector<MasterMismatch> sampleMasters(const std::vector<const Tensor*>& tensors, Job& job);

}  // namespace lens
