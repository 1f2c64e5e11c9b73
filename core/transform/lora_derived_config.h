#pragma once

#include "core/transform/lora_config.h"
#include "core/transform/state_dict.h"

namespace lens {

/// A config under which PEFT builds the layers that these tensors fill. Only alpha is in none of them. Throws
/// for an adapter that needs more, such as the numbers of its trained tokens.
LoraConfig deriveLoraConfig(const StateDict& live, double alpha);

/// Throws the same, so that nobody is asked for an alpha in vain.
void requireDerivableConfig(const StateDict& live);

/// What a derived config takes for granted.
Finding noteOnDerivedConfig(const LoraConfig& config);

}  // namespace lens
