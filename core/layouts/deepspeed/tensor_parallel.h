#pragma once

#include <optional>
#include <vector>

#include "core/layouts/deepspeed/join_rules.h"
#include "core/layouts/reading.h"
#include "core/model/tensor.h"

namespace lens::deepspeed {

/// Joins the tables of all tensor-parallel ranks of the checkpoint in `folder`. What no rule covers is listed
/// as lost: a slice never passes for the whole.
TensorTable joinTensorParallel(Reading& reading, const fs::path& folder,
                               const std::vector<TensorTable>& ranks, const std::optional<JoinRules>& rules);

}  // namespace lens::deepspeed
