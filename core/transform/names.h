#pragma once

#include "core/transform/state_dict.h"
#include "core/values/export_options.h"

namespace lens {

/// Removes the prefixes that torch.compile, DDP and Lightning put before every name, and the parts that
/// compiling or checkpointing a submodule puts into some.
Transform stripWrappers();

/// Filters, then renames. A glob may match the name in the checkpoint or the final one. Throws if a rule
/// matches nothing, if nothing is left, if two names collide, or if quantized codes lose their scales.
Transform applyNameRules(const NameRules& rules);

/// For a format that cannot tie names: leaves out those that the policy lets go. The rest are written again.
Transform dropTiedNames(TiePolicy policy);

}  // namespace lens
