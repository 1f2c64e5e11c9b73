#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/values/picture.h"

namespace lens {

/// `checkpoint` gives the holders their names.
Picture pictureOf(const Source& source, const PictureRequest& request, Job& job,
                  const Checkpoint* checkpoint = nullptr);

}  // namespace lens
