#include "core/export/universal/destination.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/export/publisher.h"
#include "core/formats/trainer_state.h"
#include "core/formats/universal_layout.h"
#include "core/io/folder.h"

namespace lens {
namespace {

[[noreturn]] void refuseToReplace(const fs::path& path, std::string_view what) {
    throw Error(Code::BadDestination,
                "{} is {}, and is never replaced by one. Choose another destination, such as a new folder.",
                path.string(), what)
        .inFile(path);
}

/// The loader would take any stale file there for a state. A user's own files beside them stay.
void addFilesOfTag(const fs::path& folder, const std::string& tag, NameSet& names) {
    const fs::path path = folder / tag;
    if (!nameExists(path)) return;
    if (fs::is_symlink(path) || !isFolder(path)) refuseToReplace(path, "no folder of a universal checkpoint");
    const std::vector<std::string> files = listFilesBelow(path);
    const auto isOfOrdinarySave = [](const std::string& name) {
        return name.find("optim_states") != std::string::npos && isPlainName(name);
    };
    if (!files.empty() && (!isFolder(path / "zero") || std::ranges::any_of(files, isOfOrdinarySave)))
        refuseToReplace(path, "not a universal checkpoint");
    for (const std::string& file : files) {
        if (isFolder(path / file))
            refuseToReplace(path / file, "a link, and no folder of a universal checkpoint");
        const std::string name = fs::path(tag) / file;
        if (isNameInUniversalTag(name)) names.insert(name);
    }
}

}  // namespace

NameSet namesThatUniversalReplaces(const Placement& plan, const Receipt* earlier) {
    const fs::path& folder = plan.target.folder;
    if (hasUnfinishedSwap(folder, folder / kStagingFolder)) return {};  // it is judged once that is undone
    NameSet names;
    for (size_t i = 0; earlier != nullptr && i < earlier->files.size(); ++i) {
        const Receipt::File& listed = earlier->files[i];
        if (!isNameInUniversalTag(listed.name) && listed.isUneditedTextIn(folder)) names.insert(listed.name);
    }
    for (const SideFile& file : plan.sideFiles) {
        if (plan.findsInPlace(file)) names.erase(file.name);
    }
    addFilesOfTag(folder, *fs::path(plan.shards.front().name).begin(), names);

    const bool isOwnState = std::ranges::count(plan.sideFiles, kTrainerStateFile, &SideFile::name) > 0;
    if (nameExists(folder / kTrainerStateFile) && !names.contains(kTrainerStateFile) && !isOwnState)
        refuseToReplace(folder, "another Trainer's folder, not a universal checkpoint");
    for (const std::string& name : namesToInstall(plan)) {
        if (names.contains(name) || !nameExists(folder / name)) continue;
        if (name != kLatestUniversalFile && name != kReceiptFile)
            refuseToReplace(folder / name, "no part of a universal checkpoint");
        names.insert(name);
    }
    return names;
}

}  // namespace lens
