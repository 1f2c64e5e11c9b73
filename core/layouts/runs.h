// Most trainers give each save a folder or a file of its own, and name it after the step:
//
//     checkpoints/epoch=0-step=2.ckpt      Lightning        checkpoints/checkpoint_0      accelerate
//     checkpoints/last.ckpt                                 checkpoints/checkpoint_1

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/layouts/family.h"

namespace lens {

constexpr std::string_view kLastSave = "last.ckpt";

/// A file, or under DeepSpeed a folder.
bool isNamedLikeALightningSave(const fs::path& path);
std::vector<std::string> lightningFilesIn(const fs::path& folder);
/// Without model.ckpt, which is what an export is called.
std::vector<std::string> lightningSavesIn(const fs::path& folder);

/// How far training had come by that name: its step, or else its epoch or the count of its saves.
std::optional<int64_t> progressIn(const std::string& name);
/// The same, only if the name says that it is a step.
std::optional<int64_t> stepNamedIn(const std::string& name);
/// If so, its step cannot be the earlier one, unless steps are counted anew in each epoch.
bool isOfLaterEpoch(const std::string& name, const std::string& other);

/// The saves of one run differ only in their counters and scores. A second run's get a suffix, such as -v1.
std::string templateOf(std::string name);

/// Oldest first, as far as the names tell.
std::vector<std::string> inOrderOfSaving(std::vector<std::string> names);

/// The only one of these saves in `run`, or the newest. Throws if their names do not tell which that is.
Match newestSave(const fs::path& run, const std::vector<std::string>& names);

}  // namespace lens
