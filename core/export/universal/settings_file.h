#pragma once

#include "core/export/universal/state.h"

namespace lens {

/// The bytes of a parameter's step.pt.
std::string stepFileOf(const UniversalState& state);

/// The bytes of optimizer_state.pt. `items` are the draft's.
std::string settingsFileOf(const Checkpoint& checkpoint, const UniversalState& state, const StateDict& items);

/// Those in which the groups differ, and which stage 3 therefore cannot restore.
std::set<std::string> unequalSettingsOf(const UniversalState& state);

}  // namespace lens
