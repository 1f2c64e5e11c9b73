#pragma once

#include "core/formats/file_layout.h"
#include "core/formats/pickle_writer.h"

namespace lens {

/// Sets all the names of one tensor in the dict that is on top of the writer's stack.
void addToStateDict(pickle::Writer& writer, const TensorHeader& header, int64_t storageKey);

/// A `torch.save` zip of a state dict. The names of one header load as one Python object.
FileLayout layOutTorchFile(std::span<const TensorHeader> tensors);

/// The same container around any pickle whose storage `i` has `storageBytes[i]` bytes. torch records the
/// file's `stem` in it.
FileLayout layOutTorchArchive(std::string pickled, std::span<const int64_t> storageBytes,
                              std::string_view stem = "archive");

/// All the bytes of such a file.
std::string torchArchiveOf(std::string pickled, const std::vector<std::string>& storages,
                           std::string_view stem);

}  // namespace lens
