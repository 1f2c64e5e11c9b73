#pragma once

#include "core/numeric/arithmetic.h"
#include "core/transform/lora_config.h"
#include "core/transform/target_model.h"

namespace lens {

/// What PEFT saves as the adapter, and anything else that was trained.
Transform extractAdapter(const LoraConfig& config, const TargetModel& model);

/// The full model with each adapter added in fp32. The base, if there is one, supplies all that was not
/// trained.
Transform mergeAdapter(const LoraConfig& config, const TargetModel& model, const ArithmeticChoice& choice);

}  // namespace lens
