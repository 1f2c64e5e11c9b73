#pragma once

#include <set>

#include "core/numeric/arithmetic.h"
#include "core/transform/lora_factors.h"
#include "core/transform/target_model.h"

namespace lens {

/// What PEFT or diffusers saves as the adapter, and anything else that was trained.
Transform extractAdapter(const LoraConfig& config, const TargetModel& model);

/// The origins of those items that were trained, and have no place in the adapter's own file.
std::set<const Tensor*> trainedOutsideAdapter(const StateDict& items, const LoraConfig& config,
                                              const TargetModel& model);

/// What a diffusers pipeline calls the model: "unet".
std::string pipelineComponentOf(const TargetModel& model);

/// Throws for a kind of adapter that no base would make mergeable.
void refuseUnmergeable(const std::vector<LoraItem>& run, const LoraConfig& config, bool hasBase);

/// The full model with each adapter added in fp32. The base, if there is one, supplies all that was not
/// trained.
Transform mergeAdapter(const LoraConfig& config, const TargetModel& target, const ArithmeticChoice& choice);

}  // namespace lens
