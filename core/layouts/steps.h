// A run keeps each step in a folder, whose name is the step's tag. The steps lie side by side, or each in one
// of a Trainer's folders:
//
//     run/global_step2                     run/checkpoint-2/global_step2
//     run/global_step4                     run/checkpoint-4/global_step4

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"
#include "core/values/run.h"

namespace lens {

/// A text file beside the steps that names the newest.
constexpr std::string_view kLatestFile = "latest";

/// verl's has only the number.
constexpr std::string_view kLatestIterationFile = "latest_checkpointed_iteration.txt";
/// The folder that it names; empty if there is no such file, or it holds no number.
std::string latestIterationIn(const fs::path& run);

using IsStep = bool (*)(const fs::path& folder);

/// The last number in a name, which is the step in "global_step20" and "checkpoint-20".
std::optional<int64_t> stepNumberIn(std::string_view name);

/// All that there is to go by when a folder cannot be listed.
bool isNamedLikeAStep(const fs::path& folder);

/// Throws for a folder in `parent` that cannot be listed, and so may be a step under any other name.
void requireReadableFolders(const fs::path& parent);

/// The names of the steps directly in a folder, in natural order.
std::vector<std::string> tagsIn(const fs::path& folder, IsStep isStep);

/// Whether it is a Trainer's checkpoint-N.
bool isTrainerFolder(const fs::path& folder);
std::vector<std::string> trainerFoldersIn(const fs::path& folder);

/// Lightning's saves that hold a step, oldest first.
std::vector<std::string> lightningFoldersIn(const fs::path& folder, IsStep isStep);
bool isLightningStep(const fs::path& step);

/// That step and its siblings, oldest first; none if it seems to stand alone.
std::vector<Location::Step> stepsAround(const fs::path& step, IsStep isStep);

/// The folder that `tag` names below `root`, if it stays there and is a step. Throws if it cannot be listed.
std::optional<fs::path> stepBelow(const fs::path& root, const fs::path& tag, IsStep isStep);

/// The step of that tag in the run that `path`, a file or a folder, belongs to. Throws if there is none.
fs::path findTag(const fs::path& path, const std::string& tag, IsStep isStep);

/// `fault`, a sentence, followed by the tags that there are to choose from.
Error unclearTag(std::string_view fault, const std::vector<std::string>& tags);

/// Throws for a path that leads to nothing.
void requireExisting(const fs::path& path);

}  // namespace lens
