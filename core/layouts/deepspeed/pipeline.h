#pragma once

#include <string>
#include <vector>

#include "core/layouts/deepspeed/model_rank.h"

namespace lens::deepspeed {

/// Adds the layer files of one tensor-parallel rank, all pipeline stages', under "<layer index>.<name>".
void addLayerFiles(const ModelRank& rank, int tensorRank);

/// Keeps each tied module once, under the optimizer's name for it.
void foldTiedLayers(TensorTable& table);

/// The layers' tensors that "tied_modules.<key>.<name>" may stand for: "<index>.<name>" with no master.
std::vector<std::string> possibleUsesOfTied(const TensorTable& table, const std::string& tiedName);

/// Blocks the export if the pipeline stage trains or declares tensors of a layer that has no file.
void reportMissingLayers(const ModelRank& rank);

}  // namespace lens::deepspeed
