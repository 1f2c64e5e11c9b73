#pragma once

#include "core/base/job.h"
#include "core/model/source.h"
#include "core/values/picture.h"

namespace lens {

/// Fills the values, profiles and extreme cell of a picture whose region, steps and pooling are set.
void poolCells(const Source& source, Picture& picture, Job& job);

}  // namespace lens
