#pragma once

#include "core/model/checkpoint.h"

namespace lens {

/// Views may repeat their elements, as `expand` does, or overlap each other, so a tiny file can stand for
/// more than could ever be read. Throws if the tensors are out of all proportion to the files.
void refuseOutOfProportion(const Checkpoint& checkpoint);

}  // namespace lens
