#pragma once

#include "core/transform/lora_base.h"
#include "core/transform/lora_sums.h"

namespace lens {

/// Where one pair of factors goes.
struct LoraTarget {
    Item* weight = nullptr;
    const LoraFactors* factors = nullptr;
    ProductLayout layout;
    float scale = 1;
};

/// Throws if a weight is absent, has another shape, or could take its product in two ways.
std::vector<LoraTarget> findTargets(BaseModel& model, const std::map<std::string, LoraFactors>& factors,
                                    const LoraConfig& config, const Architecture* architecture);

}  // namespace lens
