#pragma once

#include <vector>

#include "core/base/job.h"
#include "core/model/checkpoint.h"

namespace lens {

/// Two parameters that are equal though nothing ties them. Of several, the first is paired with each other.
struct Twins {
    const Tensor* first = nullptr;
    const Tensor* second = nullptr;
};

/// Constant tensors, such as untrained norms and biases, are not worth telling.
std::vector<Twins> findTwins(const Checkpoint& checkpoint, Job& job);

}  // namespace lens
