#pragma once

#include <string>

#include "core/layouts/deepspeed/auto_tp.h"
#include "core/layouts/deepspeed/split_model.h"

namespace lens::deepspeed {

/// A file of rules with a pattern for each of the model's parameters. What the files do not prove is listed
/// as undecided, and the file is refused until the user has decided it. `autoTp` may be null.
std::string startingRules(const SplitModel& model, const AutoTp* autoTp);

}  // namespace lens::deepspeed
