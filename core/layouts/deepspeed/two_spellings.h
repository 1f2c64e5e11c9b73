#pragma once

#include <string>
#include <unordered_map>

#include "core/layouts/deepspeed/model_rank.h"

namespace lens::deepspeed {

/// By a name in `module`, the name that the table has for that tensor, where the two differ.
using Respellings = std::unordered_map<std::string, std::string>;

/// Makes one tensor of each that the table has twice, as the model overrides `state_dict()`. It keeps the
/// parameter's name. Call it once the masters are in the table.
Respellings uniteSpellings(const ModelRank& rank);

}  // namespace lens::deepspeed
