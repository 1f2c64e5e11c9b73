#pragma once

#include "core/base/job.h"
#include "core/model/source.h"
#include "core/values/sheet.h"

namespace lens {

/// Of the matrix that a picture of the tensor shows. It is streamed several times, and never held.
SingularValues singularValuesOf(const Source& source, Job& job);

}  // namespace lens
