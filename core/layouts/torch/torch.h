#pragma once

#include "core/layouts/family.h"

/// What PyTorch's ranks save of a state dict: a distributed checkpoint, a file of DTensors for each rank, or
/// safetensors shards that were never consolidated.
namespace lens::torch {

/// A save, any of its files and folders, or the folder of a trainer's step that holds it.
Match recognise(const fs::path& path);

bool isSaveFolder(const fs::path& folder);

/// Adds the folders where these trainers keep their configs, and the run's other steps.
void completeLocation(Location& location);

Contents read(Reading& reading, const Location& location, const OpenOptions& options);

}  // namespace lens::torch
