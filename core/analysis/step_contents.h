#pragma once

#include "core/model/checkpoint.h"
#include "core/values/history.h"

namespace lens {

/// Enters what a step holds, and so what would go with it: the sizes, the state to resume from, and any
/// weights besides those that were opened.
void describeContents(const RunStep& step, const Checkpoint& checkpoint, StepTrace& trace);

/// A trainer's own file lists its optimizer's state among the tensors, beside the model under "state_dict".
bool isOfModel(const Tensor& tensor, const Checkpoint& checkpoint);

}  // namespace lens
