#pragma once

#include "core/layouts/family.h"
#include "core/layouts/torch/saved_state.h"

namespace lens::torch {

/// Takes the step and the trainer's state from the entries that are of no model, and from the file that
/// Lightning writes beside them.
void addTrainerValues(Reading& reading, const Location& location, const std::vector<const Entry*>& entries,
                      Contents& contents);

}  // namespace lens::torch
