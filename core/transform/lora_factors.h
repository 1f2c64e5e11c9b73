#pragma once

#include <map>

#include "core/transform/lora_config.h"
#include "core/transform/lora_names.h"
#include "core/transform/state_dict.h"

namespace lens {

struct LoraItem {
    const Item* item = nullptr;
    LoraName name;
};

/// Throws if the names are of several adapters.
std::vector<LoraItem> parseLoraNames(const StateDict& live);

/// The two matrices of one adapted module.
struct LoraFactors {
    SourcePtr a;  // rank x inputs
    SourcePtr b;  // outputs x rank
    bool isEmbedding = false;
    std::vector<const Tensor*> origins;
};

/// Throws unless every module has both, with the rank that the config gives it.
std::map<std::string, LoraFactors> factorsByModule(const std::vector<LoraItem>& parsed,
                                                   const LoraConfig& config);

}  // namespace lens
