#pragma once

#include "core/formats/file_layout.h"

namespace lens {

/// A `torch.save` zip of a state dict. The names of one header load as one Python object.
FileLayout layOutTorchFile(std::span<const TensorHeader> tensors);

/// The same container around any pickle whose storage `i` has `storageBytes[i]` bytes.
FileLayout layOutTorchArchive(std::string pickled, std::span<const int64_t> storageBytes);

}  // namespace lens
