#pragma once

#include <map>
#include <string>

#include "core/formats/file_layout.h"
#include "core/formats/storage.h"

namespace lens {

/// Reads and validates the header. Tensors come in the order of their data.
std::vector<NamedTensor> readSafetensors(const InputFilePtr& file);

/// Each header has one name. Wider dtypes go first, which keeps every tensor aligned.
FileLayout layOutSafetensors(std::span<const TensorHeader> tensors);

/// The same, with further pairs in the header's `__metadata__`.
FileLayout layOutSafetensorsWith(std::span<const TensorHeader> tensors,
                                 const std::map<std::string, std::string>& metadata);

}  // namespace lens
