#pragma once

#include "core/layouts/reading.h"

namespace lens {

/// A torch or safetensors file, or the shards that an index names.
void readPlainWeights(Reading& reading);

/// Warns of a model file beside ZeRO-3's shards that looks like the model but holds only empty placeholders.
void reportPlaceholderFiles(Reading& reading);

}  // namespace lens
