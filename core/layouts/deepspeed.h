#pragma once

#include "core/layouts/open.h"
#include "core/layouts/reading.h"

namespace lens {

/// Reads a tag folder. Each model rank goes through the same steps, whichever of them apply: its module,
/// experts and layers; its masters; its ties. Then the tensor-parallel ranks are joined.
void readDeepSpeed(Reading& reading, const OpenOptions& options);

}  // namespace lens
