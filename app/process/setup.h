#pragma once

#include "core/values/host.h"

namespace lens {

/// Fits the process to checkpoints of many files and tensors, and returns what it may do for the core. For
/// main, once.
Host setUpProcess();

}  // namespace lens
