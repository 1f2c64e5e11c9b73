#pragma once

#include "core/transform/lora_config.h"
#include "core/transform/state_dict.h"

namespace lens {

/// What PEFT saves as the adapter, and anything else that was trained.
StateDict extractAdapter(const StateDict& live, const LoraConfig& config);

struct MergedModel {
    StateDict items;

    Findings findings;
};

/// The full model with each adapter added in fp32. `base`, if given, supplies all that was not trained.
MergedModel mergeAdapter(const StateDict& live, const LoraConfig& config, const Checkpoint* base);

}  // namespace lens
