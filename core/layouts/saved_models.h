// A torch file may keep several dicts of weights: the trained ones beside the optimizer's state, or averaged
// ones in DeepSpeed's client state.

#pragma once

#include <string_view>
#include <vector>

#include "core/formats/torch_archive.h"
#include "core/layouts/reading.h"

namespace lens {

/// The dicts of weights below those top-level keys that `isSearched` accepts. None if the file is itself one.
std::vector<SavedModel> findSavedModels(const TorchArchive& archive,
                                        bool (*isSearched)(std::string_view key));

/// Averaging libraries keep a list of tensors, in the order of a module's parameters. Such a list takes
/// their names if it has exactly their shapes, and else is dropped.
void nameListedWeights(std::vector<SavedModel>& models, const TensorTable& weights);

}  // namespace lens
