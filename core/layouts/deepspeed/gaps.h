// What a sound checkpoint may still lack, and the user should know.

#pragma once

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/reading.h"

namespace lens::deepspeed {

/// Removes names for which no data was saved, and says so.
void dropUnsaved(const ModelRank& rank, int zeroStage);

/// Says which parameters have no fp32 master.
void reportSixteenBitOnly(Reading& reading, const TensorTable& tensors);

/// Warns of a file beside ZeRO-3's shards that looks like the model but holds only empty placeholders.
void reportPlaceholderFiles(Reading& reading, const Location& location);

}  // namespace lens::deepspeed
