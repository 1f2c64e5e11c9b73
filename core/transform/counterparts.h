#pragma once

#include "core/transform/state_dict.h"

namespace lens {

/// The weights of `checkpoint` under the names and shapes that `other` has for them, where the two are one
/// architecture in different spellings, or one keeps its weights under a key. Nothing if they are spelled
/// alike.
std::optional<StateDict> respelledFor(const Checkpoint& other, const Checkpoint& checkpoint);

}  // namespace lens
