#pragma once

#include "core/layouts/model_part.h"

namespace lens {

/// Adds the layer files of one tensor-parallel rank, all stages', under "<layer index>.<name>".
void addLayerFiles(const ModelPart& part, int tensorRank);

/// The optimizer calls a tied module "tied_modules.<key>", while its layer files go by their index, and
/// nothing links the two. This matches them by content and keeps the module once, under the optimizer's name.
void foldTiedLayers(TensorTable& table);

/// The layers' tensors that "tied_modules.<key>.<name>" may stand for: "<index>.<name>" with no master.
std::vector<std::string> possibleUsesOfTied(const TensorTable& table, const std::string& tiedName);

/// Blocks the export if the stage trains or declares tensors of a layer that has no file.
void reportMissingLayers(const ModelPart& part);

}  // namespace lens
