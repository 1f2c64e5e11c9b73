#pragma once

#include "core/model/checkpoint.h"

namespace lens {

/// All of the trained model, with the tensors of `other`, such as averaged weights, in place of their
/// counterparts. Throws unless they fit just one module of it.
SavedModel inPlaceOfTrained(const Checkpoint& checkpoint, const SavedModel& other);

}  // namespace lens
