#pragma once

#include <span>

#include "core/base/job.h"
#include "core/model/source.h"
#include "core/values/picture.h"
#include "core/values/run.h"

namespace lens {

/// `files` gives the holders their names.
Picture pictureOf(const Source& source, const PictureRequest& request, Job& job,
                  std::span<const CheckpointFile> files = {});

}  // namespace lens
