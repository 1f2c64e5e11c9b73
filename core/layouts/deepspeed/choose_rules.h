#pragma once

#include <optional>
#include <vector>

#include "core/layouts/deepspeed/join_rules.h"
#include "core/layouts/deepspeed/model_file.h"
#include "core/layouts/reading.h"
#include "core/model/tensor.h"

namespace lens::deepspeed {

struct ChosenRules {
    std::optional<JoinRules> recorded;  // in the model files
    std::optional<JoinRules> inForce;   // those of the user's file, if one is given
};

ChosenRules chooseRules(Reading& reading, const std::vector<const ModelFile*>& models,
                        const fs::path& rulesFile);

/// Throws if a pattern of the user's matches no tensor, since those that it was meant for fall to another
/// rule.
void refuseIdlePatterns(Reading& reading, const JoinRules& rules, const TensorTable& tensors,
                        const fs::path& rulesFile);

}  // namespace lens::deepspeed
