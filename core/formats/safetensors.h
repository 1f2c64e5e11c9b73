#pragma once

#include <map>
#include <string>

#include "core/formats/file_layout.h"
#include "core/formats/storage.h"

namespace lens {

/// Reads and validates the header. Tensors come in the order of their data.
std::vector<NamedTensor> readSafetensors(const InputFilePtr& file);

struct SafetensorsImage {
    std::vector<NamedTensor> tensors;
    std::string shardingInfo;  // which torch adds where the tensors are boxes of larger ones
};

/// The same for all of a file from `start` on.
SafetensorsImage readSafetensorsImage(const InputFilePtr& file, int64_t start);

/// Where each tensor begins in the larger one; none if the image does not say. Throws Malformed.
std::map<std::string, Shape> cornersIn(const SafetensorsImage& image);

/// Each header has one name. Wider dtypes go first, which keeps every tensor aligned.
FileLayout layOutSafetensors(std::span<const TensorHeader> tensors);

/// The same, with further pairs in the header's `__metadata__`.
FileLayout layOutSafetensorsWith(std::span<const TensorHeader> tensors,
                                 const std::map<std::string, std::string>& metadata);

}  // namespace lens
