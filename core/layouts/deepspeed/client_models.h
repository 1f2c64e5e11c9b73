#pragma once

#include "core/layouts/deepspeed/saved_run.h"

namespace lens::deepspeed {

/// The dicts of weights in the client state, which are also reported. One that is only the first rank's share
/// of a model has a finding that blocks its export.
std::vector<SavedModel> modelsInClientState(Reading& reading, const SavedRun& run,
                                            const TensorTable& weights);

}  // namespace lens::deepspeed
