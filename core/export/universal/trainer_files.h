#pragma once

#include "core/export/package.h"

namespace lens {

/// What the Trainer or accelerate saved beside the step, and the configs and the tokenizer, with which a
/// later export can still make a model folder.
std::vector<SideFile> filesBesideStep(const Checkpoint& checkpoint, const ExportOptions& options,
                                      Findings& findings);

}  // namespace lens
