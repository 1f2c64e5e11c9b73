#pragma once

#include "core/layouts/reading.h"
#include "core/model/checkpoint.h"

namespace lens {

/// Records what config.json says of the head and the embedding, and warns where the checkpoint disagrees.
void addConfigTie(Reading& reading, Checkpoint& checkpoint);

}  // namespace lens
