// Most trainers give each save a folder or a file of its own, and name it after the step:
//
//     checkpoints/epoch=0-step=2.ckpt      Lightning        checkpoints/checkpoint_0      accelerate
//     checkpoints/last.ckpt                                 checkpoints/checkpoint_1

#pragma once

#include <string>
#include <vector>

#include "core/layouts/family.h"

namespace lens {

/// A file, or under DeepSpeed a folder.
bool isNamedLikeALightningSave(const fs::path& path);
std::vector<std::string> lightningFilesIn(const fs::path& folder);
/// Without model.ckpt, which is what an export is called.
std::vector<std::string> lightningSavesIn(const fs::path& folder);

/// Oldest first, as far as the names tell.
std::vector<std::string> inOrderOfSaving(std::vector<std::string> names);

/// The only one of these saves in `run`, or the newest. Throws if their names do not tell which that is.
Match newestSave(const fs::path& run, const std::vector<std::string>& names);

}  // namespace lens
