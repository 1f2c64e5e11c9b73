#include "core/layouts/steps.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/layouts/runs.h"

namespace lens {
namespace {

constexpr std::string_view kLightningTag = "checkpoint";

}  // namespace

std::string latestIterationIn(const fs::path& run) {
    if (!isFile(run / kLatestIterationFile)) return {};
    const std::optional<int64_t> step = parseDigits(trim(readTextFile(run / kLatestIterationFile)));
    return step ? fmt::format("global_step_{}", *step) : "";
}

std::optional<int64_t> stepNumberIn(std::string_view name) {
    constexpr std::string_view kDigits = "0123456789";
    name = name.substr(0, name.find_last_of(kDigits) + 1);
    return parseDigits(name.substr(name.find_last_not_of(kDigits) + 1));
}

bool isNamedLikeAStep(const fs::path& folder) {
    static const RE2 kStep(R"((?i)(.*(step|iter|epoch|checkpoint|ckpt)\D*)?\d+(_universal|\.\w+)?)");
    return RE2::FullMatch(folder.filename().native(), kStep);
}

void requireReadableFolders(const fs::path& parent) {
    for (const std::string& name : listFolder(parent)) {
        const bool isTheSystems = name[0] == '.' || name == "lost+found";
        if (!isTheSystems && !isNamedLikeAStep(name) && isFolder(parent / name)) listFolder(parent / name);
    }
}

std::vector<std::string> tagsIn(const fs::path& folder, IsStep isStep) {
    std::vector<std::string> tags = listFolder(folder);
    std::erase_if(tags, [&](const std::string& name) { return name[0] == '.' || !isStep(folder / name); });
    return tags;
}

bool isTrainerFolder(const fs::path& folder) {
    constexpr std::string_view kPrefix = "checkpoint-";
    const std::string name = folder.filename();
    return name.starts_with(kPrefix) && parseDigits(name.substr(kPrefix.size())) && isFolder(folder);
}

std::vector<std::string> trainerFoldersIn(const fs::path& folder) {
    std::vector<std::string> names = listFolder(folder);
    std::erase_if(names, [&](const std::string& name) { return !isTrainerFolder(folder / name); });
    return names;
}

std::vector<std::string> lightningFoldersIn(const fs::path& folder, IsStep isStep) {
    std::vector<std::string> names = listFolder(folder);
    std::erase_if(names, [&](const std::string& name) {
        return !isNamedLikeALightningSave(name) || !isStep(folder / name / kLightningTag);
    });
    return inOrderOfSaving(std::move(names));
}

bool isLightningStep(const fs::path& step) {
    return step.filename() == kLightningTag && isNamedLikeALightningSave(step.parent_path());
}

std::vector<Location::Step> stepsAround(const fs::path& step, IsStep isStep) {
    const fs::path parent = step.parent_path();
    std::vector<Location::Step> steps;
    try {
        if (isTrainerFolder(parent)) {
            const fs::path run = parent.parent_path();
            for (const std::string& name : trainerFoldersIn(run)) {
                for (const std::string& tag : tagsIn(run / name, isStep)) {
                    steps.push_back({fmt::format("{} / {}", name, tag), run / name / tag});
                }
            }
        } else if (isLightningStep(step)) {
            const fs::path run = parent.parent_path();
            for (const std::string& name : lightningFoldersIn(run, isStep))
                steps.push_back({name, run / name / kLightningTag});
        } else if (nameExists(parent / kLatestFile) || stepNumberIn(step.filename().native())) {
            for (const std::string& tag : tagsIn(parent, isStep)) steps.push_back({tag, parent / tag});
        }
    } catch (const Error&) {
        return {};  // the parent may be closed to us
    }
    return steps;
}

std::optional<fs::path> stepBelow(const fs::path& root, const fs::path& tag, IsStep isStep) {
    const auto leadsDown = [](const fs::path& name) { return name != ".." && name != "/"; };
    const bool isPath = !tag.empty() && tag.native().find('\0') == std::string::npos;
    if (!isPath || !std::ranges::all_of(tag, leadsDown)) return std::nullopt;
    const fs::path step = tidyPath(root / tag);
    if (isFolder(step)) listFolder(step);  // throws if it is closed to us
    return isStep(step) ? std::optional(step) : std::nullopt;
}

fs::path findTag(const fs::path& path, const std::string& tag, IsStep isStep) {
    const fs::path folder = isFolder(path) ? path : path.parent_path();
    if (const auto found = stepBelow(folder, tag, isStep)) return *found;
    const fs::path root = isStep(folder) ? folder.parent_path() : folder;
    if (const auto found = stepBelow(root, tag, isStep)) return *found;

    std::vector<std::string> tags = tagsIn(root, isStep);
    std::optional<fs::path> newest;  // accelerate gives every step the same tag
    for (const std::string& name : trainerFoldersIn(root)) {
        for (const std::string& inner : tagsIn(root / name, isStep)) {
            if (name == tag) return root / name / inner;
            if (inner == tag) newest = root / name / inner;
            tags.push_back(inner);
        }
    }
    if (newest) return *newest;
    for (const std::string& name : lightningFoldersIn(root, isStep)) {
        if (name == tag) return root / name / kLightningTag;
        tags.push_back(name);
    }
    throw unclearTag(fmt::format("{} has no tag '{}'.", root.string(), tag), tags);
}

Error unclearTag(std::string_view fault, const std::vector<std::string>& tags) {
    constexpr size_t kMostListed = 20;
    if (tags.empty()) return {Code::NoCheckpoint, "{} It holds no tag folder at all; copy one there.", fault};
    return {Code::UnclearTag, "{} These exist: {}. Open the folder of one.", fault,
            listNames(tags, kMostListed)};
}

void requireExisting(const fs::path& path) {
    if (nameExists(path)) return;
    throw Error(Code::NotFound, "{} does not exist. Check the path.", path.string()).inFile(path);
}

}  // namespace lens
