#pragma once

#include "core/layouts/deepspeed/model_rank.h"

namespace lens::deepspeed {

/// ZeRO-3 cuts frozen parameters into stripes too, but keeps them in the ranks' model files.
void addStage3Frozen(const ModelRank& rank, int dataRanks);

}  // namespace lens::deepspeed
