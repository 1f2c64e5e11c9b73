#pragma once

#include "core/export/inputs.h"
#include "core/transform/state_dict.h"

namespace lens {

/// The tensors that an export will write, under their final names. On the way it learns the adapter's config
/// and the model's class, and enters them in `inputs`.
Draft draftExport(ExportInputs& inputs, const ExportOptions& options, Job& job);

}  // namespace lens
