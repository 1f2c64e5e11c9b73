#include "core/layouts/locate.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/layouts/rank_files.h"

namespace lens {
namespace {

constexpr std::array<std::string_view, 2> kPointers{"latest", "latest_universal"};

bool isTagFolder(const fs::path& folder) {
    try {
        return holdsRankFiles(folder) || isFile(folder / "zero" / "optimizer_state.pt");
    } catch (const Error&) {
        return false;  // someone else's folder
    }
}

/// The last number in a name, which is the step in "global_step20" and "checkpoint-20".
std::optional<int64_t> stepIn(std::string_view name) {
    constexpr std::string_view kDigits = "0123456789";
    name = name.substr(0, name.find_last_of(kDigits) + 1);
    return parseDigits(name.substr(name.find_last_not_of(kDigits) + 1));
}

std::vector<std::string> tagsIn(const fs::path& folder) {
    std::vector<std::string> tags = listFolder(folder);
    std::erase_if(tags,
                  [&](const std::string& name) { return name[0] == '.' || !isTagFolder(folder / name); });
    return tags;
}

bool isTrainerStep(const fs::path& folder) {
    constexpr std::string_view kPrefix = "checkpoint-";
    const std::string name = folder.filename();
    return name.starts_with(kPrefix) && parseDigits(name.substr(kPrefix.size())) && isFolder(folder);
}

std::vector<std::string> trainerStepsIn(const fs::path& folder) {
    std::vector<std::string> names = listFolder(folder);
    std::erase_if(names, [&](const std::string& name) { return !isTrainerStep(folder / name); });
    return names;
}

std::string describeTags(const std::vector<std::string>& tags) {
    return tags.empty() ? "It holds no tag folder at all; copy one there."
                        : fmt::format("These exist: {}. Choose one with --tag, or open its folder.",
                                      listNames(tags, 20));
}

Location atWeights(const fs::path& file) {
    Location location{.path = file, .folder = file.parent_path()};
    if (isTrainerStep(location.folder)) location.runFolder = location.folder.parent_path();
    return location;
}

Location atTag(const fs::path& tagFolder) {
    Location location = atWeights(tagFolder);
    location.isDeepSpeed = true;
    try {
        if (!location.runFolder.empty()) {
            for (const std::string& step : trainerStepsIn(location.runFolder)) {
                for (const std::string& tag : tagsIn(location.runFolder / step)) {
                    location.steps.push_back(
                        {fmt::format("{} / {}", step, tag), location.runFolder / step / tag});
                }
            }
        } else if (nameExists(location.folder / "latest") || stepIn(tagFolder.filename().native())) {
            for (const std::string& tag : tagsIn(location.folder))
                location.steps.push_back({tag, location.folder / tag});
        }
    } catch (const Error&) {
        location.steps.clear();  // the parent may be closed to us
    }
    return location;
}

/// The folder that `tag` names below `root`, if it stays there and holds a checkpoint.
std::optional<fs::path> tagFolderIn(const fs::path& root, const fs::path& tag) {
    const bool staysInside = !tag.empty() && std::ranges::all_of(tag, [](const fs::path& part) {
        return part.empty() || isPlainName(part.native());
    });
    return staysInside && isTagFolder(root / tag) ? std::optional(tidyPath(root / tag)) : std::nullopt;
}

std::string readPointer(const fs::path& file) {
    constexpr size_t kLongestTag = 255;
    return std::string(trim(readTextFile(file)).substr(0, kLongestTag));
}

[[noreturn]] void throwDangling(const fs::path& pointer) {
    throw Error("{} names '{}', which is not a folder of DeepSpeed's files beside it. {}", pointer.string(),
                readPointer(pointer), describeTags(tagsIn(pointer.parent_path())));
}

Location atChosenTag(const fs::path& folder, const std::string& tag) {
    if (const auto found = tagFolderIn(folder, tag)) return atTag(*found);
    const fs::path root = isTagFolder(folder) ? folder.parent_path() : folder;
    if (const auto found = tagFolderIn(root, tag)) return atTag(*found);
    std::vector<std::string> tags = tagsIn(root);
    for (const std::string& step : trainerStepsIn(root)) {
        for (const std::string& inner : tagsIn(root / step)) {
            if (inner == tag || step == tag) return atTag(root / step / inner);
            tags.push_back(inner);
        }
    }
    throw Error("{} has no tag '{}'. {}", root.string(), tag, describeTags(tags));
}

Location atHighestTag(const fs::path& folder, std::vector<std::string> tags, Findings& findings) {
    // A universal conversion loses to the checkpoint that it was made from.
    const auto order = [](const std::string& tag) {
        return std::pair(stepIn(tag), !tag.ends_with("_universal"));
    };
    std::ranges::stable_sort(tags, {}, order);
    if (tags.size() > 1 && (!stepIn(tags.front()) || order(tags.back()) == order(tags[tags.size() - 2]))) {
        throw Error("{} has no `latest` file, and its tags do not tell which is the newest. {}",
                    folder.string(), describeTags(tags));
    }
    findings.push_back(
        {Severity::Warning, "no-latest",
         fmt::format("{} has no `latest` file, so the highest step was taken: {}. As `latest` is written "
                     "last, that save may be unfinished.",
                     folder.string(), tags.back())});
    return atTag(folder / tags.back());
}

std::optional<fs::path> weightsIn(const fs::path& folder) {
    for (const std::string_view name : kEntryFiles) {
        if (nameExists(folder / name)) return folder / name;
    }
    std::vector<std::string> names = listFolder(folder);
    std::erase_if(names, [&](const std::string& name) {
        return name[0] == '.' || name == "training_args.bin" || name == "scheduler.pt" ||
               name.starts_with("rng_state") ||
               !(hasWeightsExtension(name) || name.ends_with(kIndexSuffix)) || !isFile(folder / name);
    });
    if (std::ranges::any_of(names, [](const std::string& name) { return name.ends_with(kIndexSuffix); })) {
        std::erase_if(names, [](const std::string& name) { return indexOfShard(name).has_value(); });
    }
    if (names.empty()) return std::nullopt;
    if (const auto index = indexOfShard(names[0])) {
        throw Error("{} holds shards such as {} but not their index, {}: the export or copy is unfinished. "
                    "Run it again.",
                    folder.string(), names[0], *index);
    }
    if (names.size() > 1)
        throw Error("{} holds several weights files: {}. Open one of them.", folder.string(),
                    listNames(names));
    return folder / names[0];
}

Location inFolder(const fs::path& folder, Findings& findings) {
    fs::path dangling;
    for (const std::string_view name : kPointers) {
        if (!isFile(folder / name)) continue;
        const auto found = tagFolderIn(folder, readPointer(folder / name));
        if (found && (dangling.empty() || tagsIn(folder).size() == 1)) return atTag(*found);
        if (dangling.empty()) dangling = folder / name;
    }
    if (isTagFolder(folder)) return atTag(folder);

    const std::vector<std::string> tags = tagsIn(folder);
    if (!tags.empty() && !dangling.empty()) throwDangling(dangling);
    if (!tags.empty()) return atHighestTag(folder, tags, findings);

    const std::vector<std::string> steps = trainerStepsIn(folder);
    const bool runHasShards =
        std::ranges::any_of(steps, [&](const std::string& step) { return !tagsIn(folder / step).empty(); });
    if (const auto weights = runHasShards ? std::nullopt : weightsIn(folder)) {
        if (!dangling.empty()) {
            findings.push_back({Severity::Warning, "shards-deleted",
                                fmt::format("{} names a folder that is gone, so {} was opened instead.",
                                            dangling.string(), weights->filename().string())});
        }
        return atWeights(*weights);
    }
    if (!steps.empty()) return inFolder(folder / steps.back(), findings);
    if (!dangling.empty()) throwDangling(dangling);
    throw Error("{} is not a checkpoint: expected `latest`, a tag folder such as global_step100, "
                "checkpoint-N folders "
                "or a weights file, and found none. Choose the folder that training saved to.",
                folder.string());
}

}  // namespace

Location locate(const fs::path& given, const std::string& tag, Findings& findings) {
    const fs::path path = tidyPath(given);
    if (!nameExists(path)) throw Error("{} does not exist. Check the path.", path.string());
    if (isFolder(path)) return tag.empty() ? inFolder(path, findings) : atChosenTag(path, tag);

    const fs::path folder = path.parent_path();
    const std::string name = path.filename();
    if (!tag.empty()) return atChosenTag(folder, tag);
    if (std::ranges::count(kPointers, name) > 0) {
        const auto found = tagFolderIn(folder, readPointer(path));
        if (!found) throwDangling(path);
        return atTag(*found);
    }
    if (parseRankFileName(name)) return atTag(folder);
    if (const auto index = indexOfShard(name)) {
        if (isFile(folder / *index)) return atWeights(folder / *index);
        findings.push_back(
            {Severity::Warning, "lone-shard",
             fmt::format(
                 "{} is one shard of a model, and its index is missing: only its own tensors are here.",
                 name),
             path});
    }
    return atWeights(path);
}

}  // namespace lens
