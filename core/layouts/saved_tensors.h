// What every family asks of the tensors that one file holds.

#pragma once

#include <vector>

#include "core/formats/tensor_walk.h"
#include "core/layouts/reading.h"

namespace lens {

/// Of a torch or a safetensors file.
FoundTensors tensorsInFile(const InputFilePtr& file);

/// Whether even one weight is ZeRO-3's placeholder.
bool holdsPlaceholders(const std::vector<NamedTensor>& tensors);

/// For each tensor, the index of the first that is the same view of the same storage: its own, unless it is
/// tied to an earlier one.
std::vector<size_t> firstEqualViews(const std::vector<NamedTensor>& tensors);

/// Adds the tensors of a file of plain weights. Equal views become ties. Throws for a name that is there
/// already.
void addSavedTensors(const std::vector<NamedTensor>& saved, const fs::path& file, TensorTable& tensors,
                     std::vector<Tie>& ties);

/// The dtype of most of the parameters' elements.
std::optional<DType> precisionOf(const TensorTable& tensors);

std::optional<Finding> findingOfUnsupported(const FoundTensors& found, const fs::path& file,
                                            std::string_view advice = "Save it as a plain dense tensor.");
void reportUnsupported(Reading& reading, const FoundTensors& found, const fs::path& file);

}  // namespace lens
