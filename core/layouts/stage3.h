#pragma once

#include "core/layouts/model_part.h"
#include "core/layouts/rank_set.h"

namespace lens {

/// Adds the names of `module`. Only buffers have data there; parameters are empty placeholders.
void addStage3Module(const ModelPart& part);

/// ZeRO-3 cuts every parameter on its own into a piece per rank, inline or in NVMe swap files.
void addStage3Masters(const ModelPart& part, RankSet& ranks);

/// Frozen parameters are cut in the same way, but lie in the ranks' model files.
void addStage3Frozen(const ModelPart& part, int rankCount);

}  // namespace lens
