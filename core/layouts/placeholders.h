// Under ZeRO-3, a parameter that was not gathered is saved with the shape (0,). A parameter that is truly
// empty keeps its other dimensions, as in (0, 4), unless it has only one; then its name is all there is to go
// by.

#pragma once

#include <string>
#include <vector>

#include "core/layouts/reading.h"
#include "core/model/tensor.h"

namespace lens {

/// Whether a tensor of that name and shape can only be a placeholder.
bool isPlaceholderWeight(const std::string& name, const Shape& shape);

/// It blocks the export of plain weights that hold a placeholder, and warns of what may be one.
std::optional<Finding> findingOfPlaceholders(const TensorTable& tensors, const fs::path& file);
void reportPlaceholders(Reading& reading, const TensorTable& tensors, const fs::path& file);

}  // namespace lens
