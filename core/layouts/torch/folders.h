// A trainer's step may keep a save for each model, and one more for each optimizer:
//
//     checkpoint-2/pytorch_model_fsdp_0        global_step_2/actor        step-2/model
//     checkpoint-2/optimizer_0                 global_step_2/critic       step-2/optim

#pragma once

#include <vector>

#include "core/layouts/torch/file_names.h"
#include "core/values/run.h"

namespace lens::torch {

// These never throw.

bool holdsSavedFiles(const fs::path& folder);

/// The save in a step's folder that trainers name as their main model. Empty if there is none.
fs::path mainSaveIn(const fs::path& step);

/// The saves of further models of the same step, and of this model's optimizers.
std::vector<fs::path> modelsBeside(const fs::path& model);
std::vector<fs::path> optimizersBeside(const fs::path& model);

/// Empty unless it is an optimizer's save, and its model's lies beside it.
fs::path modelFolderOf(const fs::path& optimizer);

struct SavedFile {
    fs::path path;
    FileName name;
};

/// The files of one save, which may be spread over the disks of several nodes.
struct SaveFolder {
    /// `ofOtherNodes` are the same save, or folders above it. Throws if one is neither.
    static SaveFolder at(const fs::path& folder, const std::vector<fs::path>& ofOtherNodes);

    /// The save of that name beside this one, on each node that has it.
    SaveFolder sibling(const fs::path& name) const;

    const fs::path& path() const { return folders.front(); }
    /// Where the file is, or else where it should be.
    fs::path find(const std::string& name) const;
    std::vector<SavedFile> filesOf(FileName::Role role) const;

    std::vector<fs::path> folders;
    std::vector<SavedFile> files;  // by name
};

}  // namespace lens::torch
