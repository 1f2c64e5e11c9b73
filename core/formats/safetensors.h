#pragma once

#include "core/formats/file_layout.h"
#include "core/formats/storage.h"

namespace lens {

/// Reads and validates the header. Tensors come in the order of their data.
std::vector<NamedTensor> readSafetensors(const InputFilePtr& file);

/// Each header has one name. Wider dtypes go first, which keeps every tensor aligned.
FileLayout layOutSafetensors(std::span<const TensorHeader> tensors);

}  // namespace lens
