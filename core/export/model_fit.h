#pragma once

#include "core/transform/target_model.h"
#include "core/values/proof.h"

namespace lens {

/// What holding a model's tensors against its config and its base showed.
struct Fit {
    Proof proof;
    Findings misfits;  // a loader would fail, or give another model
    Findings remarks;
};

struct FitQuestion {
    bool isSelection = false;       // the user left tensors out
    bool mayHaveNewTokens = false;  // so that its vocabulary need not be the base's
};

/// Reads no weights.
Fit proveFit(const TargetModel& model, const StateDict& items, const FitQuestion& question);

}  // namespace lens
