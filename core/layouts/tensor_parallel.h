#pragma once

#include "core/layouts/model_file.h"
#include "core/layouts/reading.h"

namespace lens {

/// Joins the tables of all tensor-parallel ranks, by the rules in `rulesFile` or else the model file's own.
/// What no rule covers is listed as lost: a slice never passes for the whole.
TensorTable joinTensorParallel(Reading& reading, const std::vector<TensorTable>& ranks,
                               const std::vector<const ModelFile*>& stages, const fs::path& rulesFile);

}  // namespace lens
