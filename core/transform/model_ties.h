#pragma once

#include "core/transform/target_model.h"

namespace lens {

/// Makes the config tie what is one tensor and nothing else, in the words of transformers 4 and 5 alike, and
/// marks the aliases that a loader will then restore.
void reconcileTies(TargetModel& model, Draft& draft);

}  // namespace lens
