#include "core/layouts/torch/folders.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/layouts/steps.h"

namespace lens::torch {
namespace {

constexpr std::string_view kAcceleratesModel = "pytorch_model_fsdp_";

bool isNameOfModelFolder(const std::string& name) {
    static const RE2 kName(R"(pytorch_model_fsdp_\d+|actor|critic|model|sharded)");
    return RE2::FullMatch(name, kName);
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

std::vector<fs::path> modelFoldersIn(const fs::path& step) {
    std::vector<fs::path> folders;
    try {
        for (const std::string& name : listFolder(step)) {
            if (isNameOfModelFolder(name) && holdsSavedFiles(step / name)) folders.push_back(step / name);
        }
    } catch (const Error&) {
        return {};
    }
    return folders;
}

fs::path optimizerFolderOf(const fs::path& model) {
    const std::string name = model.filename();
    std::vector<std::string> names;
    if (name == "model") names = {"optimizer", "optim"};
    if (name.starts_with(kAcceleratesModel)) names = {"optimizer_" + name.substr(kAcceleratesModel.size())};
    for (const std::string& optimizer : names) {
        if (holdsSavedFiles(model.parent_path() / optimizer)) return model.parent_path() / optimizer;
    }
    return {};
}

fs::path modelFolderOf(const fs::path& optimizer) {
    if (!optimizer.filename().native().starts_with("optim")) return {};
    for (const fs::path& model : modelFoldersIn(optimizer.parent_path())) {
        if (optimizerFolderOf(model) == optimizer) return model;
    }
    return {};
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
