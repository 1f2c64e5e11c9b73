// A run is a folder with an entry for each step, its *root*. What opens may be the root, or lie in it:
//
//     run/global_step4                          run/checkpoint-4/global_step4
//     run/epoch=1-step=4.ckpt                   run/checkpoint-4/unet_ema/diffusion_pytorch_model.safetensors

#include "core/layouts/run/folder.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/base/paths.h"
#include "core/base/text.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/io/folder_walk.h"
#include "core/io/tree_size.h"
#include "core/layouts/locate.h"
#include "core/layouts/runs.h"
#include "core/layouts/steps.h"
#include "core/values/proof.h"

namespace lens {
namespace {

/// As a trainer calls a step, and nobody a whole run.
bool isNameOfRoot(const fs::path& name) {
    static const RE2 kCounted(
        R"((?i)(?:(?:checkpoint|ckpt|epoch|iter|(?:global_)?step)[-_=]?\d+[-_]?)+(\.\w+)?)");
    return RE2::FullMatch(name.native(), kCounted) || isNamedLikeALightningSave(name);
}

/// "global_step4", as against "pytorch_model", which every step of a run may have.
bool isCountedTag(const fs::path& save) {
    return progressIn(save.filename()) && isStepOfAnyFamily(save);
}

/// A step that was saved under a word in place of its number, and that records the number.
bool isRootWithoutNumber(const fs::path& folder) {
    static const RE2 kWords(R"((?i)(checkpoint[-_])?(final|last|best)([-_]checkpoint)?)");
    return RE2::FullMatch(folder.filename().native(), kWords) && !tagsIn(folder, isStepOfAnyFamily).empty();
}

bool isSaveInRun(const fs::path& path) {
    const std::string name = path.filename();
    if (name.starts_with('.')) return false;
    if (isFolder(path)) return isNameOfRoot(name) || isRootWithoutNumber(path) || isStepOfAnyFamily(path);
    if (isNamedLikeALightningSave(name)) return name != "model.ckpt" && isFile(path);
    return hasWeightsExtension(name) && isNameOfRoot(name) && isFile(path);
}

/// A script may well save all its steps to a folder that is called checkpoint-1.
bool isRootOfStep(const fs::path& folder) {
    if (!isNameOfRoot(folder.filename()) && !isRootWithoutNumber(folder)) return false;
    return std::ranges::count_if(listFolder(folder), [&folder](const std::string& name) {
               return !name.ends_with("_universal") && isCountedTag(folder / name);
           }) <= 1;
}

fs::path rootOfSave(const fs::path& save) {
    fs::path parent = save.parent_path();
    if (isRootOfStep(parent)) return parent;
    if (!isSaveInRun(save) && isRootOfStep(parent.parent_path())) return parent.parent_path();
    return save;
}

RunLocation runAround(const fs::path& path, const std::string& tag) {
    if (tag.empty() && !isRootOfStep(path) && !isStepOfAnyFamily(path) && !savesInRun(path).empty())
        return {.folder = path};
    const fs::path save = locate(path, tag).location.path;
    const fs::path root = rootOfSave(save);
    RunLocation run{.folder = root.parent_path()};
    if (!isSaveInRun(root)) run.only = root.filename();
    const bool wasChosen = !tag.empty() || liesBelow(path, root);
    if (wasChosen && root != save && !isCountedTag(save)) run.inner = save.lexically_relative(root);
    return run;
}

RunSummary summaryOfRun(const fs::path& folder, const std::vector<std::string>& saves, Job& job) {
    RunSummary summary{
        .folder = folder, .steps = std::ssize(saves), .newestStep = inOrderOfSaving(saves).back()};
    for (const std::string& name : saves) {
        job.throwIfCancelled();
        const TreeSize size = TreeSize::of(folder / name);
        summary.bytes += size.bytes;
        summary.savedAt = std::max(summary.savedAt, size.modifiedAt);
    }
    return summary;
}

/// Several steps that were exported look like a run too.
bool isRunOfItsOwn(const fs::path& folder, const std::vector<std::string>& saves) {
    return !saves.empty() && !nameExists(folder / saves.back() / kReceiptFile);
}

}  // namespace

RunLocation locateRun(const fs::path& given, const OpenOptions& options) {
    RunLocation run = runAround(tidyPath(given), options.tag);
    run.options = options.forAnotherStep();
    for (const fs::path& folder : options.alsoFolders)
        run.options.alsoFolders.push_back(runAround(tidyPath(folder), {}).folder);
    return run;
}

std::vector<std::string> savesInRun(const fs::path& folder) {
    std::vector<std::string> names = listFolder(folder);
    std::erase_if(names, [&folder](const std::string& name) { return !isSaveInRun(folder / name); });
    return names;
}

std::vector<std::string> otherWeightsInRun(const fs::path& folder) {
    const auto holdsWeights = [](const fs::path& path) {
        if (!isFolder(path)) return isEntryFile(path.filename().native());
        try {
            return !nameExists(path / kReceiptFile) && (std::ranges::any_of(listFolder(path), isEntryFile) ||
                                                        !tagsIn(path, isStepOfAnyFamily).empty());
        } catch (const Error&) {
            return false;  // it is closed to us
        }
    };
    std::vector<std::string> names = listFolder(folder);
    std::erase_if(names, [&](const std::string& name) {
        return name.starts_with('.') || isSaveInRun(folder / name) || !holdsWeights(folder / name);
    });
    return names;
}

std::vector<RunSummary> findRunsBelow(const fs::path& folder, Job& job) {
    std::vector<RunSummary> runs;
    walkFolders(tidyPath(folder), {.depth = 5, .folders = 2000}, job, [&](const fs::path& next) {
        const std::vector<std::string> saves = savesInRun(next);
        if (isRunOfItsOwn(next, saves)) runs.push_back(summaryOfRun(next, saves, job));
        return saves.empty();
    });
    std::ranges::sort(runs, naturalLess, [](const RunSummary& run) { return run.folder.native(); });
    return runs;
}

}  // namespace lens
