#pragma once

#include "core/layouts/model_part.h"

namespace lens {

/// Makes aliases of the names that `shared_params` or a shared storage in `module` ties to another.
/// A name with a master of its own is never replaced.
void resolveTies(const ModelPart& part);

/// Records what config.json says of the head and the embedding, and warns where the checkpoint disagrees.
void addConfigTie(Reading& reading);

}  // namespace lens
