// Measures all tensors of a checkpoint. The lists are in the order of its tensors.

#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/values/overview.h"

namespace lens {

/// A few thousand short reads, whatever the model's size.
std::vector<TensorMeasures> sampleTensors(const Checkpoint& checkpoint, Job& job);

/// One pass over the weights.
std::vector<TensorMeasures> measureTensors(const Checkpoint& checkpoint, Job& job);

/// What follows a pass over the weights: adds the sizes of Adam's updates, and gives each alias its owner's
/// measures.
void completeMeasures(const Checkpoint& checkpoint, std::vector<TensorMeasures>& measures, Job& job);

}  // namespace lens
