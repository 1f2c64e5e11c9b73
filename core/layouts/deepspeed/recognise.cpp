#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/universal_layout.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/layouts/deepspeed/deepspeed.h"
#include "core/layouts/deepspeed/rank_files.h"
#include "core/layouts/steps.h"

namespace lens::deepspeed {
namespace {

/// Text files that name a tag folder beside them.
constexpr std::array<std::string_view, 2> kPointers{kLatestFile, kLatestUniversalFile};
constexpr std::string_view kLastCheckpointFile = "last_checkpoint";

std::string readPointer(const fs::path& pointer) {
    constexpr size_t kLongestTag = 255;
    return std::string(trim(readTextFile(pointer)).substr(0, kLongestTag));
}

std::optional<fs::path> followPointer(const fs::path& pointer) {
    return stepBelow(pointer.parent_path(), readPointer(pointer), isTagFolder);
}

Error danglingPointer(const fs::path& pointer) {
    const std::string fault =
        fmt::format("{} names '{}', which is not a folder of DeepSpeed's files beside it.", pointer.string(),
                    readPointer(pointer));
    return unclearTag(fault, tagsIn(pointer.parent_path(), isTagFolder)).inFile(pointer);
}

Match highestTag(const fs::path& folder, std::vector<std::string> tags) {
    requireReadableFolders(folder);
    // A universal conversion loses to the checkpoint that it was made from.
    const auto order = [](const std::string& tag) {
        return std::pair(stepNumberIn(tag), !tag.ends_with("_universal"));
    };
    std::ranges::stable_sort(tags, {}, order);
    if (tags.size() > 1 &&
        (!stepNumberIn(tags.front()) || order(tags.back()) == order(tags[tags.size() - 2]))) {
        const std::string fault = fmt::format(
            "{} has no `latest` file, and its tags do not tell which is the newest.", folder.string());
        throw unclearTag(fault, tags);
    }
    const std::string message = fmt::format("{} has no `latest` file, so the highest step was taken: {}. "
                                            "As `latest` is written last, that save may be unfinished.",
                                            folder.string(), tags.back());
    return {folder / tags.back(), {Finding(Code::NoLatest, message)}};
}

/// mmengine records the newest step's whole path, as it was where the run was trained.
std::optional<fs::path> followLastCheckpoint(const fs::path& folder) {
    if (!isFile(folder / kLastCheckpointFile)) return std::nullopt;
    const fs::path recorded(trim(readTextFile(folder / kLastCheckpointFile)));
    return stepBelow(folder, recorded.filename(), isTagFolder);
}

/// A Trainer that resumed from a universal checkpoint may go on saving into the same folder, or save that
/// step again.
bool hasOnlyOutdatedUniversals(const fs::path& folder) {
    if (!isFile(folder / kLatestUniversalFile) || nameExists(folder / kLatestFile)) return false;
    const std::vector<std::string> later = trainerFoldersIn(folder);
    return !later.empty() &&
           std::ranges::all_of(tagsIn(folder, isTagFolder), [&later](const std::string& tag) {
               return tag.ends_with("_universal") && stepNumberIn(tag) <= stepNumberIn(later.back());
           });
}

Match recogniseFolder(const fs::path& folder) {
    if (hasOnlyOutdatedUniversals(folder)) return {};
    fs::path dangling;
    for (const std::string_view name : kPointers) {
        if (!isFile(folder / name)) continue;
        const auto found = followPointer(folder / name);
        // Where `latest` dangles, the conversion stands in for it only if there is nothing else to choose.
        if (found && (dangling.empty() || tagsIn(folder, isTagFolder).size() == 1)) return {*found};
        if (dangling.empty()) dangling = folder / name;
    }
    if (isTagFolder(folder)) return {folder};
    if (const auto found = followLastCheckpoint(folder); found && dangling.empty()) return {*found};

    const std::vector<std::string> tags = tagsIn(folder, isTagFolder);
    if (dangling.empty()) return tags.empty() ? Match{} : highestTag(folder, tags);
    if (!tags.empty()) throw danglingPointer(dangling);
    return {.deadEnd = danglingPointer(dangling).finding()};
}

}  // namespace

bool isTagFolder(const fs::path& folder) {
    try {
        return holdsRankFiles(folder) || isFile(folder / kUniversalSettingsFile);
    } catch (const Error&) {
        return isNamedLikeAStep(folder);  // opening it then says why it cannot be read
    }
}

Match recognise(const fs::path& path) {
    if (isFolder(path)) return recogniseFolder(path);

    const std::string name = path.filename();
    if (parseRankFileName(name)) return {path.parent_path()};
    if (name == kLastCheckpointFile) return recogniseFolder(path.parent_path());
    if (std::ranges::count(kPointers, name) == 0) return {};
    if (const auto found = followPointer(path)) return {*found};
    throw danglingPointer(path);
}

}  // namespace lens::deepspeed
