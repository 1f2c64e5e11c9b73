#pragma once

#include "core/transform/lora_base.h"

namespace lens {

/// Gives every embedding and head the number of tokens that the run had. Throws if some rows are neither in
/// the base nor were saved with the run.
void fitVocabulary(BaseModel& model, const std::vector<LoraItem>& run, const LoraConfig& config,
                   const TargetModel& target, Findings& findings);

}  // namespace lens
