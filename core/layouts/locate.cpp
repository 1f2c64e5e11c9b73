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
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/layouts/runs.h"
#include "core/layouts/steps.h"

namespace lens {
namespace {

/// Null if the folder is no step.
const Family* familyOfStep(const fs::path& folder) {
    for (const Family& family : families()) {
        if (family.isStep != nullptr && family.isStep(folder)) return &family;
    }
    return nullptr;
}

bool isStepOfAnyFamily(const fs::path& folder) {
    return familyOfStep(folder) != nullptr;
}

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
    return location;
}

bool hasStepsInTrainerFolders(const Family& family, const fs::path& run) {
    if (family.isStep == nullptr) return false;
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

/// Finds the folders that lead to a checkpoint, within bounds, as it may be asked about a whole disk.
class Descent {
public:
    /// Those with steps of training; failing that, those with weights.
    std::vector<std::string> candidatesIn(const fs::path& folder) {
        std::vector<std::string> withSteps;
        std::vector<std::string> withWeights;
        for (const std::string& name : foldersIn(folder)) {
            const Holding holding = holdingOf(folder / name, 1);
            if (holding == Holding::Steps) withSteps.push_back(name);
            if (holding == Holding::Weights) withWeights.push_back(name);
        }
        if (listings_ > kMostListings) return {};
        // A model's folder that has lost its weights must not open as some part of itself.
        return !withSteps.empty() || nameExists(folder / kConfigFile) ? withSteps : withWeights;
    }

private:
    enum class Holding { Nothing, Weights, Steps };

    static constexpr int kDeepest = 5;
    static constexpr int kMostListings = 2000;

    std::vector<std::string> foldersIn(const fs::path& folder) {
        ++listings_;
        std::vector<std::string> names =
            listings_ > kMostListings ? std::vector<std::string>() : listFolder(folder);
        std::erase_if(names, [&](const std::string& name) {
            return name[0] == '.' || name == "lost+found" || !isFolder(folder / name);
        });
        return names;
    }

    Holding holdingOf(const fs::path& folder, int depth) {
        if (listings_ > kMostListings) return Holding::Nothing;
        if (isStepOfAnyFamily(folder)) return Holding::Steps;
        try {
            if (!lightningFilesIn(folder).empty()) return Holding::Steps;
            Holding best = std::ranges::any_of(listFolder(folder), hasWeightsExtension) ? Holding::Weights
                                                                                        : Holding::Nothing;
            for (const std::string& name : foldersIn(folder)) {
                if (depth < kDeepest && best != Holding::Steps)
                    best = std::max(best, holdingOf(folder / name, depth + 1));
            }
            return best;
        } catch (const Error&) {
            return Holding::Steps;  // it is closed to us, and may have some
        }
    }

    int listings_ = 0;
};

Located searchFrom(const fs::path& path);

Located searchInNewest(const fs::path& run, const std::vector<std::string>& saves) {
    const Match newest = newestSave(run, saves);
    Located located = searchFrom(newest.save);
    append(located.findings, newest.findings);
    if (saves.size() == 1 && !isNamedLikeALightningSave(newest.save)) {
        located.findings.emplace_back(
            Code::ChoseSave,
            fmt::format("{} is no checkpoint itself, so {} in it was opened.", run.string(), saves[0]));
    }
    return located;
}

Located searchFrom(const fs::path& path) {
    std::optional<Finding> deadEnd;
    for (const Family& family : families()) {
        Match match = family.recognise(path);
        if (!match.save.empty()) {
            if (deadEnd) match.findings.push_back(openedInstead(*deadEnd, match.save));
            return {&family, locationOf(family, match.save), std::move(match.findings)};
        }
        if (!deadEnd) deadEnd = match.deadEnd;
        if (hasStepsInTrainerFolders(family, path)) break;
    }

    const std::vector<std::string> trainerFolders = trainerFoldersIn(path);
    if (!trainerFolders.empty()) return searchFrom(path / trainerFolders.back());
    if (deadEnd) throw Error(*deadEnd);
    requireReadableFolders(path);
    if (const auto saves = Descent().candidatesIn(path); !saves.empty()) return searchInNewest(path, saves);
    throw Error(Code::NoCheckpoint,
                "{} is not a checkpoint: expected `latest`, a tag folder such as global_step100, "
                "checkpoint-N folders or a weights file, and found none. "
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

/// `latest` names only the model that was saved last.
void reportSeveralModels(Located& located, bool wasChosen) {
    if (located.family->isStep == nullptr) return;
    const Location& location = located.location;
    const std::vector<std::string> tags = modelsSavedWith(location.path, located.family->isStep);
    if (tags.size() < 2) return;
    const std::string message = fmt::format("{} holds {}, numbered in the order in which accelerate prepared "
                                            "them: {}. This is {}; export each that "
                                            "you need.",
                                            location.folder.string(), plural(std::ssize(tags), "model"),
                                            listNames(tags, tags.size()), location.path.filename().string());
    located.findings.emplace_back(Code::SeveralModels, message, location.folder);
    if (wasChosen) located.findings.back().severity = Severity::Note;
}

}  // namespace

Located locate(const fs::path& given, const std::string& tag) {
    const fs::path path = tidyPath(given);
    requireExisting(path);
    Located located = tag.empty() ? searchFrom(path) : locateTag(path, tag);
    located.location.given = path;
    const fs::path& save = located.location.path;
    reportSeveralModels(located, /*wasChosen=*/!tag.empty() || path == save || path.parent_path() == save);
    return located;
}

}  // namespace lens
