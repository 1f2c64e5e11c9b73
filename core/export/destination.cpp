#include "core/export/destination.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/export/universal/destination.h"
#include "core/formats/model_config.h"
#include "core/formats/receipt.h"
#include "core/formats/trainer_state.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/layouts/family.h"
#include "core/layouts/steps.h"

namespace lens {
namespace {

void refuseInputsAndFolders(const Placement& plan, const FindOriginals& findOriginals,
                            const std::vector<std::string>& names) {
    if (names.empty()) return;
    const Originals originals = findOriginals();
    for (const std::string& name : names) {
        const fs::path path = plan.target.folder / name;
        if (isFolder(path)) {
            throw Error(
                Code::BadDestination,
                "{} is a folder, and the export would replace it. Move it, or choose another destination.",
                path.string())
                .inFile(path);
        }
        if (originals.include(path)) {
            throw Error(Code::BadDestination,
                        "{} is an input of this export{}, and an input is never replaced. Choose another "
                        "destination.",
                        path.string(), originals.areElsewhere ? " or a copy of one" : "")
                .inFile(path);
        }
    }
}

/// The names of steps are alike in all runs, so a slip in the destination must not cost one its weights. With
/// the run's own folder as the destination, each export would also be deleted with its step.
void refuseFolderOfStep(const Placement& plan, const Originals& originals) {
    const fs::path& destination = plan.options.destination;
    const auto isIt = [&destination](const fs::path& own) {
        std::error_code isAbsent;
        return fs::equivalent(destination, own, isAbsent);
    };
    if (!holdsTrainingState(destination) && std::ranges::none_of(originals.folders, isIt)) return;
    throw Error(Code::BadDestination,
                "{} is a step of a run. Choose another destination than a run's folder.",
                destination.string())
        .inFile(destination);
}

/// A config or a tokenizer that was edited since is the user's work. Weights are what they asked to replace.
bool isStillTheExports(const Placement& plan, const Receipt::File& listed) {
    const fs::path path = plan.target.folder / listed.name;
    if (plan.target.package->supersedes(listed.name, *plan.target.format)) return nameExists(path);
    return listed.isUneditedTextIn(plan.target.folder);
}

NameSet namesToGo(const Placement& plan, const Receipt* earlier) {
    const fs::path& folder = plan.target.folder;
    NameSet names;
    if (earlier != nullptr) {
        for (const Receipt::File& listed : earlier->files) {
            if (isStillTheExports(plan, listed)) names.insert(listed.name);
        }
        for (const SideFile& file : plan.sideFiles) {
            if (plan.findsInPlace(file)) names.erase(file.name);
        }
    } else {
        for (const std::string& name : listFolder(folder)) {
            if (plan.target.package->supersedes(name, *plan.target.format)) names.insert(name);
        }
    }
    for (const std::string& name : namesToInstall(plan)) {
        if (nameExists(folder / name)) names.insert(name);
    }
    return names;
}

/// The entry files that a loader tries before the plan's own.
std::vector<std::string> rivalsOf(const std::string& entryFile) {
    const auto loaderOf = [](std::string_view name) {
        return std::pair(name.starts_with("adapter_"), name.starts_with(kDiffusersStem));
    };
    std::vector<std::string> rivals;
    for (const std::string_view name : kEntryFiles) {
        if (name == entryFile) return rivals;
        if (loaderOf(name) == loaderOf(entryFile)) rivals.emplace_back(name);
    }
    return {};
}

Findings judgeRivals(const Placement& plan, const NameSet& going) {
    std::vector<std::string> rivals = rivalsOf(plan.entryFile);
    if (plan.options.modelFolder) rivals.emplace_back(kAdapterConfigFile);
    Findings warnings;
    for (const std::string& name : rivals) {
        const fs::path path = plan.target.folder / name;
        if (going.contains(name) || !nameExists(path)) continue;
        if (plan.hasReceipt() && name != kAdapterConfigFile) {
            throw Error(
                Code::BadDestination,
                "{} is no part of the earlier export, so it is not replaced, and a loader would prefer it "
                "to the new one. Move it, or choose another destination.",
                path.string())
                .inFile(path);
        }
        const std::string message =
            fmt::format("The folder also holds {}, which transformers would load first. Move it away.", name);
        warnings.emplace_back(Code::RivalFile, message, path);
    }
    return warnings;
}

std::vector<std::string> namesThatStay(const Placement& plan, const NameSet& going,
                                       bool (*isOfKind)(std::string_view)) {
    std::vector<std::string> names = listFolder(plan.target.folder);
    std::erase_if(names, [&](const std::string& name) { return going.contains(name) || !isOfKind(name); });
    return names;
}

/// diffusers loads only its own file names, and takes a variant such as fp16 whenever it is asked to.
Findings judgeDiffusersWeights(const Placement& plan, const NameSet& going) {
    if (plan.target.isSingleFile || plan.options.lora == LoraMode::Adapter) return {};
    const std::vector<std::string> names = namesThatStay(plan, going, isDiffusersWeightsName);
    if (names.empty()) return {};
    const std::string message = fmt::format("{} holds {}, which diffusers would go on loading. {}",
                                            plan.target.folder.string(), listNames(names, 3),
                                            plan.entryFile.starts_with(kDiffusersStem)
                                                ? "No receipt shows that to be an export's: move it away."
                                                : "Export a model folder, with a copy of the untrained model "
                                                  "as its base, or choose another destination.");
    const fs::path file = plan.target.folder / names[0];
    if (plan.hasReceipt()) throw Error(Finding(Code::BadDestination, message, file));
    return {Finding(Code::RivalFile, message, file)};
}

Findings warnOfVariants(const Placement& plan, const NameSet& going) {
    if (!plan.options.modelFolder) return {};
    const std::vector<std::string> names = namesThatStay(plan, going, isVariantName);
    if (names.empty()) return {};
    const std::string message = fmt::format("The folder also holds {}, which a loader that is asked for that "
                                            "variant takes instead. Move it away.",
                                            listNames(names, 3));
    return {Finding(Code::RivalFile, message, plan.target.folder / names[0])};
}

Findings warnOfStaleFiles(const Placement& plan, const Receipt* earlier, NameSet accountedFor) {
    for (const SideFile& file : plan.sideFiles) accountedFor.insert(file.name);
    std::vector<std::string> stale = listFolder(plan.target.folder);
    std::erase_if(stale, [&](const std::string& name) {
        const bool wasEdited = earlier != nullptr && earlier->find(name) != nullptr;
        return accountedFor.contains(name) || !(wasEdited || plan.target.package->attracts(name));
    });
    if (stale.empty()) return {};
    const std::string message = fmt::format(
        "The folder also holds {}, which no receipt shows to be an export's. transformers would load "
        "{} with this model; move away what is another's.",
        listNames(stale), stale.size() == 1 ? "it" : "them");
    return {Finding(Code::StaleFile, message, plan.target.folder / stale[0])};
}

}  // namespace

bool hasSize(const fs::path& file, int64_t bytes) {
    const std::optional<FileIdentity> identity = FileIdentity::of(file);
    return identity && identity->bytes == bytes;
}

bool holdsTrainingState(const fs::path& folder) {
    if (isStepOfAnyFamily(folder) || !tagsIn(folder, isStepOfAnyFamily).empty()) return true;
    return std::ranges::any_of(listFolder(folder), [](const std::string& name) {
        return name == kTrainerStateFile || name == kLatestFile || isTrainingStateName(name);
    });
}

std::vector<std::string> namesToInstall(const Placement& plan) {
    std::vector<std::string> names;
    names.reserve(plan.shards.size() + plan.sideFiles.size());
    for (const Shard& shard : plan.shards) names.push_back(shard.name);
    for (const SideFile& file : plan.sideFiles) {
        if (!plan.findsInPlace(file)) names.push_back(file.name);
    }
    if (plan.hasReceipt()) names.emplace_back(kReceiptFile);
    std::erase(names, plan.entryFile);
    names.push_back(plan.entryFile);
    return names;
}

std::vector<std::string> Replacement::retired() const {
    std::vector<std::string> names = replaced;
    if (retiresReceipt) names.emplace_back(kReceiptFile);
    return names;
}

Replacement planReplacement(const ExportPlan& plan) {
    return planReplacement(plan, [&plan] { return Originals::of(plan); });
}

Replacement planReplacement(const Placement& plan, const FindOriginals& findOriginals) {
    const fs::path& folder = plan.target.folder;
    if (nameExists(folder) && !isFolder(folder)) {
        throw Error(
            Code::BadDestination,
            "{} is a file, not a folder. Choose a folder, or a name that ends in .safetensors or .bin.",
            folder.string())
            .inFile(folder);
    }
    if (plan.options.isOneOfSteps) refuseFolderOfStep(plan, findOriginals());
    const std::vector<Receipt> receipts = usableReceiptsIn(folder);
    const auto ofItsKind = std::ranges::find(receipts, plan.target.package->receiptKind(), &Receipt::kind);
    const Receipt* earlier = plan.hasReceipt() && ofItsKind != receipts.end() ? &*ofItsKind : nullptr;
    NameSet going =
        plan.options.isUniversal() ? namesThatUniversalReplaces(plan, earlier) : namesToGo(plan, earlier);

    Replacement replacement;
    for (const Receipt& receipt : receipts) {
        const auto goes = [&](const Receipt::File& listed) { return going.contains(listed.name); };
        if (plan.hasReceipt() || std::ranges::any_of(receipt.files, goes)) replacement.retiresReceipt = true;
    }
    if (replacement.retiresReceipt) going.erase(std::string(kReceiptFile));
    replacement.replaced.assign(going.begin(), going.end());
    refuseInputsAndFolders(plan, findOriginals, replacement.replaced);
    if (plan.options.isUniversal()) return replacement;  // whose loader follows latest_universal alone

    replacement.warnings = judgeRivals(plan, going);
    append(replacement.warnings, judgeDiffusersWeights(plan, going));
    append(replacement.warnings, warnOfVariants(plan, going));
    append(replacement.warnings, warnOfStaleFiles(plan, earlier, std::move(going)));
    return replacement;
}

void requireConsent(const Placement& plan, const Replacement& replacement) {
    const std::vector<std::string>& replaced = replacement.replaced;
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
