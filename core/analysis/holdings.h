#pragma once

#include <span>
#include <unordered_map>

#include "core/base/job.h"
#include "core/model/checkpoint.h"

namespace lens {

/// Where in the checkpoint's list of files each of its inputs is.
std::unordered_map<const InputFile*, int> placesOfInputs(const Checkpoint& checkpoint);

// Which files store which tensors: their weights, and a 16-bit copy that is other data. Tensors and files go
// by their places in the checkpoint's lists, and only the tensors `among` count. Nothing is read.

/// One for each of the checkpoint's files.
std::vector<FileShare> sharesOfFiles(const Checkpoint& checkpoint, std::span<const int> among,
                                     const Job& job);

std::vector<Slice> slicesInFile(const Checkpoint& checkpoint, int file, std::span<const int> among,
                                const Job& job);

/// Those of which any of the files stores something.
std::vector<int> tensorsInFiles(const Checkpoint& checkpoint, std::span<const int> files,
                                std::span<const int> among, const Job& job);

}  // namespace lens
