#pragma once

#include <vector>

#include "core/layouts/deepspeed/saved_run.h"
#include "core/layouts/reading.h"
#include "core/model/tensor.h"

namespace lens::deepspeed {

/// Joins the tables of all tensor-parallel ranks, by `rulesFile` if it is not empty. What no rule covers, or
/// a witness contradicts, is listed as lost: a slice never passes for the whole.
TensorTable joinTensorParallel(Reading& reading, const SavedRun& run, const Location& location,
                               std::vector<TensorTable> ranks, const fs::path& rulesFile);

}  // namespace lens::deepspeed
