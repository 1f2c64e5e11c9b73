#pragma once

#include <string>
#include <vector>

#include "core/transform/target_model.h"

namespace lens {

/// The submodules that are models of the target's kind, in the order of their names: "policy", or "" if the
/// whole is one. If neither the config nor the base says what that kind is, there are none, unless the
/// config gives the model inner ones: those are then its parts.
std::vector<std::string> modelsAmong(const StateDict& items, const TargetModel& model);

/// The submodules that hold the embedding of any known class.
std::vector<std::string> modelsOfAnyKindAmong(const StateDict& items);

/// The submodules that PEFT wrapped.
std::vector<std::string> peftModelsAmong(const StateDict& items);

/// Those of them, or else the whole, in which the config's class has a place for every LoRA layer. An adapter
/// shows too little of a model to be judged as `modelsAmong` judges.
std::vector<std::string> adaptedModelsAmong(const StateDict& items, const TargetModel& model);

/// The name without PEFT's prefix, wherever that stands in it.
std::string withoutPeftPrefix(const std::string& name);

}  // namespace lens
