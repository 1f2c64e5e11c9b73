#include "core/export/destination.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"

namespace lens {
namespace {

/// Exporting into the checkpoint's own folder finds the tokenizer in its place already.
bool isInPlace(const ExportPlan& plan, const SideFile& file) {
    return !file.copyOf.empty() && file.copyOf == plan.target.folder / file.name;
}

std::set<std::pair<uint64_t, uint64_t>> inodesOfInputs(const ExportPlan& plan) {
    std::set<std::pair<uint64_t, uint64_t>> inodes;
    const auto add = [&](const fs::path& path) {
        if (const auto identity = FileIdentity::of(path)) inodes.emplace(identity->device, identity->inode);
    };
    for (const InputFilePtr& input : plan.inputs.files())
        inodes.emplace(input->identity().device, input->identity().inode);
    for (const SideFile& file : plan.sideFiles) {
        if (!file.copyOf.empty()) add(file.copyOf);
    }
    for (const CheckpointFile& file : plan.inputs.checkpoint->files) add(file.path);
    for (const std::string_view config : {kConfigFile, kAdapterConfigFile}) {
        add(findSideFile(plan.inputs.checkpoint->location, config));
        if (!plan.options.base.empty()) add(plan.options.base / config);
    }
    return inodes;
}

}  // namespace

std::vector<std::string> namesToInstall(const ExportPlan& plan) {
    std::vector<std::string> names;
    names.reserve(plan.shards.size() + plan.sideFiles.size());
    for (const Shard& shard : plan.shards) names.push_back(shard.name);
    for (const SideFile& file : plan.sideFiles) {
        const std::string top = file.name.substr(0, file.name.find('/'));
        if (!isInPlace(plan, file) && std::ranges::count(names, top) == 0) names.push_back(top);
    }
    std::erase(names, plan.entryFile);
    names.push_back(plan.entryFile);
    return names;
}

std::vector<std::string> namesToReplace(const ExportPlan& plan) {
    if (nameExists(plan.target.folder) && !isFolder(plan.target.folder)) {
        throw Error(
            Code::BadDestination,
            "{} is a file, not a folder. Choose a folder, or a name that ends in .safetensors or .bin.",
            plan.target.folder.string())
            .inFile(plan.target.folder);
    }
    const std::vector<std::string> ownNames = namesToInstall(plan);
    const std::set<std::string> own(ownNames.begin(), ownNames.end());
    std::vector<std::string> names = listFolder(plan.target.folder);
    std::erase_if(names, [&](const std::string& name) {
        return !own.contains(name) && !plan.target.package->supersedes(name);
    });
    if (names.empty()) return names;

    const auto inputs = inodesOfInputs(plan);
    for (const std::string& name : names) {
        const fs::path path = plan.target.folder / name;
        const bool isOwnFolder = std::ranges::any_of(
            plan.sideFiles, [&](const SideFile& file) { return file.name.starts_with(name + '/'); });
        if (isFolder(path) && !isOwnFolder) {
            throw Error(
                Code::BadDestination,
                "{} is a folder, and the export would replace it. Move it, or choose another destination.",
                path.string())
                .inFile(path);
        }
        const auto identity = FileIdentity::of(path);
        if (identity && inputs.contains({identity->device, identity->inode})) {
            throw Error(
                Code::BadDestination,
                "{} is an input of this export, and an input is never replaced. Choose another destination.",
                path.string())
                .inFile(path);
        }
    }
    return names;
}

Findings findRivals(const ExportPlan& plan) {
    Findings findings;
    for (const std::string_view name : plan.target.package->rivals()) {
        const fs::path path = plan.target.folder / name;
        if (!nameExists(path)) continue;
        const std::string message =
            fmt::format("The folder also holds {}, which transformers would load first. Move it away.", name);
        findings.emplace_back(Code::RivalFile, message, path);
    }
    return findings;
}

void requireConsent(const ExportPlan& plan, const std::vector<std::string>& replaced) {
    if (replaced.empty() || plan.options.overwrite) return;
    throw Error(Code::WouldReplace, "{} already holds {}. Choose another destination, or replace {}.",
                plan.target.folder.string(), listNames(replaced, 3), replaced.size() == 1 ? "it" : "them")
        .inFile(plan.target.folder);
}

void requireFreeSpace(const fs::path& folder, int64_t bytes) {
    const int64_t free = freeBytesAt(folder);
    if (free >= bytes) return;
    throw Error(Code::NoSpace,
                "The export needs {} in {}, but the disk has only {} free. Free some space, or choose "
                "another disk or a smaller dtype.",
                formatBytes(bytes), folder.string(), formatBytes(free))
        .inFile(folder);
}

}  // namespace lens
