#pragma once

#include <optional>
#include <vector>

#include "core/layouts/deepspeed/join_rules.h"
#include "core/layouts/deepspeed/model_file.h"

namespace lens::deepspeed {

/// The rules in `rulesFile` if one is given, or else those that the model files record, if they do.
std::optional<JoinRules> chooseRules(const std::vector<const ModelFile*>& models, const fs::path& rulesFile);

}  // namespace lens::deepspeed
