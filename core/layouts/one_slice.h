#pragma once

#include "core/formats/safetensors.h"
#include "core/formats/torch_archive.h"
#include "core/layouts/reading.h"

namespace lens {

/// Distrusts a torch file that was opened on its own, but records that it is one of a checkpoint's many.
void reportOneSlice(Reading& reading, const TorchArchive& archive);
/// The same for a safetensors file that torch's HuggingFaceStorageWriter wrote.
void reportOneSlice(Reading& reading, const SafetensorsImage& image, const fs::path& path);

}  // namespace lens
