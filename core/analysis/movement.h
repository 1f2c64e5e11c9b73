// How far each tensor lies from its namesake in an earlier step. The lists are in the order of the later
// step's tensors.

#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/values/overview.h"

namespace lens {

/// The norm of each difference; NaN where the earlier step has nothing to compare.
using Distances = std::vector<double>;

struct Movement {
    std::vector<TensorMeasures> measures;
    Distances distances;
};

/// One pass over the weights, and in step with them over the earlier ones, if there are any.
Movement measureMovement(const Checkpoint& later, const Checkpoint* earlier, std::string activity, Job& job,
                         ReadTap* tap = nullptr);

/// The same, with the later step's checksums riding along. Throws if one is wrong.
Movement measureProvenMovement(const Checkpoint& later, const Checkpoint* earlier, std::string activity,
                               Job& job);

/// An estimate, from the same few runs of both.
Distances sampleDistances(const Checkpoint& later, const Checkpoint* earlier, Job& job);

}  // namespace lens
