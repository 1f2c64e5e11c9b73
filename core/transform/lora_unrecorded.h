#pragma once

#include "core/transform/lora_factors.h"
#include "core/transform/target_model.h"

namespace lens {

/// Without an optimizer that names its parameters, only the base shows whether the weights that `adapter`
/// leaves out were trained. Throws if some differ from the base's, and notes those that cannot be compared.
void accountForUnrecorded(const std::vector<LoraItem>& run, const StateDict& adapter,
                          const LoraConfig& config, const TargetModel& target, Findings& findings);

}  // namespace lens
