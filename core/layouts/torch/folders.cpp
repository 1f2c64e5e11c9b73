#include "core/layouts/torch/folders.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/layouts/runs.h"
#include "core/layouts/steps.h"

namespace lens::torch {
namespace {

/// Of several, the first counts.
constexpr std::array<std::string_view, 5> kMainSaves{"pytorch_model_fsdp_0", "model", "actor", "policy",
                                                     "sharded"};

bool isSurelyAnOptimizer(const fs::path& save) {
    static const RE2 kName(R"(optim(izers?)?(_?\d+)?)");
    return RE2::FullMatch(save.filename().native(), kName);
}

/// Such as "critic_optim", but also "no_optim". So it is read both as an optimizer and as a model.
bool mayBeAnOptimizer(const fs::path& save) {
    return save.filename().native().find("optim") != std::string::npos;
}

/// None for a folder of runs, or of a run's steps.
std::vector<fs::path> savesInStep(const fs::path& step) {
    if (!progressIn(step.filename()) && mainSaveIn(step).empty()) return {};
    std::vector<fs::path> saves;
    try {
        for (const std::string& name : listFolder(step)) {
            if (!progressIn(name) && isFolder(step / name) && holdsSavedFiles(step / name))
                saves.push_back(step / name);
        }
    } catch (const Error&) {
        return {};
    }
    return saves;
}

/// The model that it is named after, or numbered as by accelerate; else the main one.
fs::path ownerAmong(const std::vector<fs::path>& saves, const fs::path& optimizer) {
    const std::string name = optimizer.filename();
    const std::string numbered = replaceAll(name, "optimizer_", "pytorch_model_fsdp_");
    std::vector<fs::path> models = saves;
    std::erase_if(models, mayBeAnOptimizer);
    fs::path owner = models.size() == 1 ? models[0] : mainSaveIn(optimizer.parent_path());
    for (const fs::path& model : models) {
        if (model.filename() == numbered || name.find(model.filename().native()) != std::string::npos)
            owner = model;
    }
    return owner;
}

SaveFolder listAll(std::vector<fs::path> folders) {
    SaveFolder save{std::move(folders)};
    std::set<std::string> seen;
    for (const fs::path& folder : save.folders) {
        for (const std::string& name : listFolder(folder)) {
            const std::optional<FileName> parsed = FileName::parse(name);
            if (parsed && seen.insert(name).second) save.files.push_back({folder / name, *parsed});
        }
    }
    if (save.folders.size() > 1) {
        std::ranges::sort(save.files, naturalLess,
                          [](const SavedFile& file) { return file.path.filename().string(); });
    }
    return save;
}

fs::path sameSaveBelow(const fs::path& given, const fs::path& save) {
    requireExisting(given);
    const fs::path name = save.filename();
    for (const fs::path& folder : {given / save.parent_path().filename() / name, given / name, given}) {
        if (holdsSavedFiles(folder)) return folder;
    }
    throw Error(Code::NoCheckpoint, "{} has no files of {}. Give the same folder of another node.",
                given.string(), name.string())
        .inFile(given);
}

}  // namespace

bool holdsSavedFiles(const fs::path& folder) {
    try {
        return std::ranges::any_of(listFolder(folder), [&](const std::string& name) {
            return FileName::parse(name) && !isFolder(folder / name);
        });
    } catch (const Error&) {
        return false;  // it is closed to us
    }
}

fs::path mainSaveIn(const fs::path& step) {
    for (const std::string_view name : kMainSaves) {
        if (isFolder(step / name) && holdsSavedFiles(step / name)) return step / name;
    }
    return {};
}

std::vector<fs::path> modelsBeside(const fs::path& model) {
    std::vector<fs::path> saves = savesInStep(model.parent_path());
    if (std::erase(saves, model) == 0) return {};
    std::erase_if(saves, isSurelyAnOptimizer);
    return saves;
}

std::vector<fs::path> optimizersBeside(const fs::path& model) {
    const std::vector<fs::path> saves = savesInStep(model.parent_path());
    std::vector<fs::path> optimizers = saves;
    std::erase_if(optimizers, [&](const fs::path& save) {
        return !mayBeAnOptimizer(save) || ownerAmong(saves, save) != model;
    });
    return optimizers;
}

fs::path modelFolderOf(const fs::path& optimizer) {
    if (!isSurelyAnOptimizer(optimizer)) return {};
    const std::vector<fs::path> saves = savesInStep(optimizer.parent_path());
    return saves.empty() ? fs::path() : ownerAmong(saves, optimizer);
}

SaveFolder SaveFolder::at(const fs::path& folder, const std::vector<fs::path>& ofOtherNodes) {
    std::vector<fs::path> folders{folder};
    for (const fs::path& given : ofOtherNodes) folders.push_back(sameSaveBelow(tidyPath(given), folder));
    return listAll(std::move(folders));
}

SaveFolder SaveFolder::sibling(const fs::path& name) const {
    std::vector<fs::path> siblings = folders;
    for (fs::path& folder : siblings) folder.replace_filename(name);
    return listAll(std::move(siblings));
}

fs::path SaveFolder::find(const std::string& name) const {
    for (const fs::path& folder : folders) {
        if (nameExists(folder / name)) return folder / name;
    }
    return path() / name;
}

std::vector<SavedFile> SaveFolder::filesOf(FileName::Role role) const {
    std::vector<SavedFile> chosen = files;
    std::erase_if(chosen, [role](const SavedFile& file) { return file.name.role != role; });
    return chosen;
}

}  // namespace lens::torch
