#include <algorithm>

#include "core/base/text.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/layouts/runs.h"
#include "core/layouts/steps.h"
#include "core/layouts/torch/folders.h"
#include "core/layouts/torch/torch.h"
#include "core/values/proof.h"

namespace lens::torch {
namespace {

/// In verl's saves.
constexpr std::array<std::string_view, 2> kConfigFolders{"huggingface", "lora_adapter"};

/// Empty unless the folder is a save, a part of one, or the step that holds one.
fs::path saveAround(const fs::path& folder) {
    if (holdsSavedFiles(folder)) {
        const fs::path model = modelFolderOf(folder);
        return model.empty() ? folder : model;
    }
    const bool holdsConfigs = std::ranges::count(kConfigFolders, folder.filename().native()) > 0;
    if (holdsConfigs && holdsSavedFiles(folder.parent_path())) return folder.parent_path();
    return mainSaveIn(folder);
}

Match followLatestIteration(const fs::path& run) {
    const std::string tag = latestIterationIn(run);
    if (tag.empty()) return {};
    if (fs::path save = saveAround(run / tag); !save.empty()) return {std::move(save)};
    if (isFolder(run / tag)) return {};  // it has another kind of save, or lies deeper
    const fs::path pointer = run / kLatestIterationFile;
    const std::string message = fmt::format(
        "{} names {}, which is not beside it. Open the folder of another step.", pointer.string(), tag);
    return {.deadEnd = Finding(Code::UnclearTag, message, pointer)};
}

/// As for a final save, which may as well be the model that the run started from.
Findings noteOnStepsBeside(const fs::path& save, const std::vector<std::string>& names) {
    std::vector<std::string> steps = names;
    std::erase_if(steps, [&](const std::string& name) {
        return !progressIn(name) || !isFolder(save.parent_path() / name) ||
               saveAround(save.parent_path() / name).empty();
    });
    if (steps.empty()) return {};
    return {Finding(Code::ChoseSave, fmt::format("Opened {}, and none of the steps beside it: {}.",
                                                 save.string(), listNames(steps)))};
}

Match recogniseFolder(const fs::path& folder) {
    const fs::path save = saveAround(folder);
    const std::vector<std::string> names = listFolder(folder);
    const auto whole = std::ranges::find_if(names, isEntryFile);
    if (whole == names.end()) {
        if (save.empty()) return followLatestIteration(folder);
        return {save, save.parent_path() == folder ? noteOnStepsBeside(save, names) : Findings()};
    }
    if (save.empty() || save == folder.parent_path()) return {};

    // An export that was written among the shards may be of another step or model.
    const bool isExport = nameExists(folder / kReceiptFile);
    const std::string message =
        isExport
            ? fmt::format(
                  "{} has the ranks' shards, which were opened, and also an export. For that, open {}.",
                  folder.string(), (folder / *whole).string())
            : fmt::format(
                  "{} has whole weights, which were opened, and also the ranks' shards. For those, open {}.",
                  folder.string(), SaveFolder::at(save, {}).files.at(0).path.string());
    return {isExport ? save : fs::path(), {Finding(Code::ChoseSave, message)}};
}

bool isSideFile(const std::string& name) {
    return name == "meta.pt" || (name.ends_with(".json") && !isIndexName(name));
}

std::vector<Location::Step> stepsWithSameSave(const fs::path& step, const fs::path& save) {
    const fs::path run = step.parent_path();
    std::vector<Location::Step> steps;
    for (const std::string& name : inOrderOfSaving(listFolder(run))) {
        const fs::path path = save.empty() ? run / name : run / name / save;
        if (progressIn(name) && isSaveFolder(path)) steps.push_back({name, path});
    }
    return steps;
}

}  // namespace

Match recognise(const fs::path& path) {
    if (isFolder(path)) return recogniseFolder(path);
    const std::string name = path.filename();
    if (name == kLatestIterationFile) return followLatestIteration(path.parent_path());
    return FileName::parse(name) || isSideFile(name) ? Match{saveAround(path.parent_path())} : Match{};
}

bool isSaveFolder(const fs::path& folder) {
    return holdsSavedFiles(folder) && modelFolderOf(folder).empty();
}

void completeLocation(Location& location) {
    const fs::path& save = location.path;
    const bool isCounted = progressIn(save.filename()).has_value();
    const bool isInStep =
        !isCounted && isNamedLikeAStep(location.folder) && progressIn(location.folder.filename());
    if (isInStep) location.runFolder = location.folder.parent_path();

    location.sideFolders.clear();
    for (const std::string_view name : kConfigFolders) {
        if (isFolder(save / name)) location.sideFolders.push_back(save / name);
    }
    location.sideFolders.push_back(save);
    location.sideFolders.push_back(location.folder);
    if (!location.runFolder.empty()) location.sideFolders.push_back(location.runFolder);

    try {
        if (isInStep) location.steps = stepsWithSameSave(location.folder, save.filename());
        if (isCounted) location.steps = stepsWithSameSave(save, {});
    } catch (const Error&) {
        location.steps.clear();  // the run's folder may be closed to us
    }
}

}  // namespace lens::torch
