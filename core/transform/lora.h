#pragma once

#include "core/numeric/arithmetic.h"
#include "core/transform/lora_config.h"
#include "core/transform/state_dict.h"

namespace lens {

/// What PEFT saves as the adapter, and anything else that was trained.
Transform extractAdapter(const LoraConfig& config);

/// The full model with each adapter added in fp32. `base`, if given, supplies all that was not trained.
Transform mergeAdapter(const LoraConfig& config, CheckpointPtr base, const ArithmeticChoice& choice);

}  // namespace lens
