#pragma once

#include "core/transform/lora_base.h"

namespace lens {

/// The tensors that get these rows. Unlike LoRA's factors, the input embedding's trained rows also count for
/// all that is tied to it.
std::vector<Item*> takersOf(const TrainedTokens& tokens, const std::vector<TrainedTokens>& all,
                            BaseModel& model);

/// Puts the rows of `trainable_token_indices` in their places. Throws if they do not fit.
void mergeTokens(BaseModel& model, const std::vector<TrainedTokens>& all, const LoraConfig& config,
                 Findings& findings);

}  // namespace lens
