// Each family is asked in turn whether a path is its own. If none says so, and the path holds a Trainer's
// checkpoint-N folders, the search goes on in the highest. In
//
//     run/model.safetensors
//     run/checkpoint-4/latest
//     run/checkpoint-4/global_step4/
//
// DeepSpeed does not recognise `run`, but has steps in its folders. Those count for more than the weights
// beside them, so later families are not asked. In checkpoint-4, DeepSpeed then follows `latest`. The
// same goes for Lightning's .ckpt folders. Failing all that, the search goes on in the one folder that leads
// to a checkpoint, or in the newest of several that are named like the steps of one run.

#include "core/layouts/locate.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "core/base/error.h"
#include "core/io/folder.h"
#include "core/layouts/descent.h"
#include "core/layouts/other_models.h"
#include "core/layouts/runs.h"
#include "core/layouts/steps.h"

namespace lens {
namespace {

Location locationOf(const Family& family, const fs::path& save) {
    Location location{.path = save, .folder = save.parent_path()};
    location.sideFolders.push_back(location.folder);
    if (family.isStep != nullptr) {
        location.sideFolders.push_back(save);
        location.steps = stepsAround(save, family.isStep);
    } else if (isNamedLikeALightningSave(save)) {
        for (const std::string& name : inOrderOfSaving(lightningFilesIn(location.folder)))
            location.steps.push_back({name, location.folder / name});
    }
    if (isTrainerFolder(location.folder) || isLightningStep(save)) {
        location.runFolder = location.folder.parent_path();
        location.sideFolders.push_back(location.runFolder);
    }
    if (family.completeLocation != nullptr) family.completeLocation(location);
    return location;
}

bool hasStepsInTrainerFolders(const Family& family, const fs::path& run) {
    if (!family.outranksWeights) return false;
    if (!lightningFoldersIn(run, family.isStep).empty()) return true;
    return std::ranges::any_of(trainerFoldersIn(run), [&](const std::string& name) {
        try {
            return !tagsIn(run / name, family.isStep).empty();
        } catch (const Error&) {
            return true;  // it may have some; only the highest must be readable
        }
    });
}

Finding openedInstead(const Finding& deadEnd, const fs::path& save) {
    return {Code::ShardsDeleted, fmt::format("{} names a folder that is gone, so {} was opened instead.",
                                             deadEnd.file.string(), save.filename().string())};
}

Located searchFrom(const fs::path& path);

Located searchInNewest(const fs::path& run, const std::vector<std::string>& saves) {
    const Match newest = newestSave(run, saves);
    Located located = searchFrom(newest.save);
    if (saves.size() > 1) {
        append(located.findings, newest.findings);
    } else if (!isNamedLikeALightningSave(newest.save) && !holds(located.findings, Code::ChoseSave)) {
        located.findings.emplace_back(
            Code::ChoseSave,
            fmt::format("Opened the only checkpoint below that folder, {}.", located.location.path.string()));
    }
    return located;
}

Located searchFrom(const fs::path& path) {
    std::optional<Finding> deadEnd;
    Findings findings;
    for (const Family& family : families()) {
        const Match match = family.recognise(path);
        append(findings, match.findings);
        if (!match.save.empty()) {
            if (deadEnd) findings.push_back(openedInstead(*deadEnd, match.save));
            return {&family, locationOf(family, match.save), std::move(findings)};
        }
        if (!deadEnd) deadEnd = match.deadEnd;
        if (hasStepsInTrainerFolders(family, path)) break;
    }

    const std::vector<std::string> trainerFolders = trainerFoldersIn(path);
    if (!trainerFolders.empty()) return searchFrom(path / trainerFolders.back());
    if (deadEnd) throw Error(*deadEnd);
    requireReadableFolders(path);
    const std::vector<std::string> saves = foldersLeadingToSaves(path, isStepOfAnyFamily);
    if (!saves.empty()) return searchInNewest(path, saves);
    throw Error(Code::NoCheckpoint,
                "{} is not a checkpoint: expected `latest`, a tag folder such as global_step100, "
                "checkpoint-N folders, .distcp files or a weights file, and found none. "
                "Choose the folder that training saved to.",
                path.string())
        .inFile(path);
}

Located locateTag(const fs::path& path, const std::string& tag) {
    const fs::path step = findTag(path, tag, isStepOfAnyFamily);
    const Family* family = familyOfStep(step);
    if (family == nullptr) {
        throw Error(Code::ChangedInput, "{} was deleted while it was opened.", step.string());
    }
    return {family, locationOf(*family, step)};
}

/// Where `path` has no tags itself, the tag is one of the run that a search from there finds.
Located locateTagBelow(const fs::path& path, const std::string& tag) {
    try {
        return locateTag(path, tag);
    } catch (const Error& error) {
        if (error.finding().code != Code::NoCheckpoint || !isFolder(path)) throw;
        const Location newest = searchFrom(path).location;
        const auto named = std::ranges::find(newest.steps, tag, &Location::Step::label);
        if (named != newest.steps.end()) return searchFrom(named->path);
        if (!isStepOfAnyFamily(newest.path)) throw;
        return locateTag(newest.runFolder.empty() ? newest.folder : newest.runFolder, tag);
    }
}

}  // namespace

Located locate(const fs::path& given, const std::string& tag) {
    const fs::path path = tidyPath(given);
    requireExisting(path);
    Located located = tag.empty() ? searchFrom(path) : locateTagBelow(path, tag);
    located.location.given = path;
    const fs::path& save = located.location.path;
    const bool wasChosen = !tag.empty() || path == save || path.parent_path() == save;
    append(located.findings, findingsOfOtherModels(located.location, isStepOfAnyFamily, wasChosen));
    return located;
}

}  // namespace lens
