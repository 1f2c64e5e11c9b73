#pragma once

#include "core/formats/json.h"
#include "core/layouts/reading.h"
#include "core/model/checkpoint.h"

namespace lens {

/// Records what config.json says of the head and the embedding, and warns where the checkpoint disagrees.
void addConfigTie(Reading& reading, Checkpoint& checkpoint, const Json& config, const fs::path& file);

}  // namespace lens
