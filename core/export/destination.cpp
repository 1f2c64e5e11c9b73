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

bool isOfEarlierExport(const ExportPlan& plan, const std::string& name) {
    if (plan.isSingleFile || name.starts_with("adapter_") != (plan.options.lora == LoraMode::Adapter))
        return false;
    return std::ranges::count(kEntryFiles, indexOfShard(name).value_or(name)) > 0;
}

/// Exporting into the checkpoint's own folder finds the tokenizer in its place already.
bool isInPlace(const ExportPlan& plan, const SideFile& file) {
    return !file.copyOf.empty() && file.copyOf == plan.folder / file.name;
}

std::set<std::pair<uint64_t, uint64_t>> inodesOfInputs(const ExportPlan& plan) {
    std::set<std::pair<uint64_t, uint64_t>> inodes;
    const auto add = [&](const fs::path& path) {
        if (const auto identity = FileIdentity::of(path)) inodes.emplace(identity->device, identity->inode);
    };
    for (const InputFilePtr& input : plan.inputs())
        inodes.emplace(input->identity().device, input->identity().inode);
    for (const SideFile& file : plan.sideFiles) {
        if (!file.copyOf.empty()) add(file.copyOf);
    }
    for (const CheckpointFile& file : plan.checkpoint->files) add(file.path);
    for (const std::string_view config : {kConfigFile, kAdapterConfigFile}) {
        add(plan.checkpoint->location.findSideFile(config));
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
    if (nameExists(plan.folder) && !isFolder(plan.folder)) {
        throw Error(
            "{} is a file, not a folder. Choose a folder, or a name that ends in .safetensors or .bin.",
            plan.folder.string());
    }
    const std::vector<std::string> ownNames = namesToInstall(plan);
    const std::set<std::string> own(ownNames.begin(), ownNames.end());
    std::vector<std::string> names = listFolder(plan.folder);
    std::erase_if(names, [&](const std::string& name) {
        return !own.contains(name) && !isOfEarlierExport(plan, name);
    });
    if (names.empty()) return names;

    const auto inputs = inodesOfInputs(plan);
    for (const std::string& name : names) {
        const fs::path path = plan.folder / name;
        const bool isOwnFolder = std::ranges::any_of(
            plan.sideFiles, [&](const SideFile& file) { return file.name.starts_with(name + '/'); });
        if (isFolder(path) && !isOwnFolder)
            throw Error(
                "{} is a folder, and the export would replace it. Move it, or choose another destination.",
                path.string());
        if (const auto identity = FileIdentity::of(path);
            identity && inputs.contains({identity->device, identity->inode})) {
            throw Error(
                "{} is an input of this export, and an input is never replaced. Choose another destination.",
                path.string());
        }
    }
    return names;
}

Findings findRivals(const ExportPlan& plan) {
    std::vector<std::string_view> rivals;
    const auto* entry = std::ranges::find(kEntryFiles, plan.entryFile);
    if (plan.isSingleFile && entry != kEntryFiles.end() && !entry->starts_with("adapter_"))
        rivals.assign(kEntryFiles.begin(), entry);
    if (plan.options.modelFolder && plan.options.lora != LoraMode::Adapter)
        rivals.push_back(kAdapterConfigFile);
    Findings findings;
    for (const std::string_view name : rivals) {
        if (!nameExists(plan.folder / name)) continue;
        findings.push_back(
            {Severity::Warning, "rival-file",
             fmt::format("The folder also holds {}, which transformers would load first. Move it away.",
                         name),
             plan.folder / name});
    }
    return findings;
}

void requireConsent(const ExportPlan& plan, const std::vector<std::string>& replaced) {
    if (replaced.empty() || plan.options.overwrite) return;
    throw Error("{} already holds {}. Pass --overwrite to replace {}, or choose another destination.",
                plan.folder.string(), listNames(replaced, 3), replaced.size() == 1 ? "it" : "them");
}

void requireFreeSpace(const fs::path& folder, int64_t bytes) {
    const int64_t free = freeBytesAt(folder);
    if (free >= bytes) return;
    throw Error("The export needs {} in {}, but the disk has only {} free. Free some space, or choose "
                "another disk or a smaller dtype.",
                formatBytes(bytes), folder.string(), formatBytes(free));
}

}  // namespace lens
