#pragma once

#include "core/export/inputs.h"
#include "core/transform/state_dict.h"

namespace lens {

/// Tied names that were each saved in full take a read of both to compare. A preview cannot wait for that,
/// and goes by samples.
enum class Planning { ForExport, ForPreview };

/// The tensors that an export will write, under their final names. On the way it learns the adapter's config
/// and the model's class, and enters them in `inputs`.
Draft draftExport(ExportInputs& inputs, const ExportOptions& options, Planning planning, Job& job);

}  // namespace lens
