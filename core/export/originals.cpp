#include "core/export/originals.h"

#include <algorithm>

#include "core/export/side_files.h"
#include "core/formats/model_config.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"

namespace lens {
namespace {

/// A mount may keep times coarsely: sshfs in whole seconds.
bool mayBeOneTime(int64_t oneNs, int64_t otherNs) {
    for (int64_t unit = 1; unit <= 1'000'000'000; unit *= 10) {
        if ((oneNs % unit == 0 || otherNs % unit == 0) && oneNs / unit == otherNs / unit) return true;
    }
    return false;
}

}  // namespace

Originals Originals::of(const ExportPlan& plan) {
    const Checkpoint& checkpoint = *plan.inputs.checkpoint;
    const Location& location = checkpoint.location;
    Originals originals{.folders = {location.path, location.folder, location.folder.parent_path()}};
    const auto add = [&originals](const fs::path& path) {
        if (const auto identity = FileIdentity::of(path)) originals.files.push_back(*identity);
    };
    for (const InputFilePtr& input : plan.inputs.files()) originals.files.push_back(input->identity());
    for (const SideFile& file : plan.sideFiles) {
        if (!file.copyOf.empty()) add(file.copyOf);
    }
    for (const CheckpointFile& file : checkpoint.files) add(file.path);
    for (const std::string_view config : {kConfigFile, kAdapterConfigFile})
        add(findSideFile(location, config));
    // A run's tokenizer may be a link into an export.
    for (const fs::path& folder : location.sideFolders) {
        for (const std::string& name : listFolder(folder)) {
            std::error_code ignored;
            if (belongsToModel(name) && fs::is_symlink(folder / name, ignored)) add(folder / name);
        }
    }
    // All of the base, even if only its tokenizer is read.
    if (const fs::path& base = plan.inputs.baseFolder; !base.empty()) {
        for (const std::string& name : listFolder(base)) add(base / name);
    }
    return originals;
}

bool Originals::include(const fs::path& file) const {
    const std::optional<FileIdentity> found = FileIdentity::of(file);
    return found && std::ranges::any_of(files, [&](const FileIdentity& original) {
               if (areElsewhere)
                   return original.bytes == found->bytes &&
                          mayBeOneTime(original.modifiedNs, found->modifiedNs);
               return original.device == found->device && original.inode == found->inode;
           });
}

}  // namespace lens
