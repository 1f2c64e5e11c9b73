#include "core/export/inputs.h"

#include "core/base/error.h"
#include "core/formats/model_config.h"
#include "core/io/folder.h"
#include "core/layouts/open.h"
#include "core/transform/lora_names.h"

namespace lens {
namespace {

LoraConfig findAdapterConfig(const Checkpoint& checkpoint, const fs::path& base) {
    if (!hasLora(checkpoint)) {
        throw Error(Code::BadAdapter, "{} holds no LoRA tensors.", checkpoint.location.path.string())
            .withRemedy(Remedy::LeaveLoraAlone);
    }
    const fs::path beside = findSideFile(checkpoint.location, kAdapterConfigFile);
    if (!beside.empty()) return LoraConfig::read(beside);
    if (!base.empty() && isFile(base / kAdapterConfigFile))
        return LoraConfig::read(base / kAdapterConfigFile);
    throw Error(
        Code::BadAdapter,
        "{} has no {}, which alone has LoRA's alpha. Copy the one that PEFT saved for this run there.",
        checkpoint.location.folder.string(), kAdapterConfigFile)
        .inFile(checkpoint.location.folder / kAdapterConfigFile);
}

CheckpointPtr openBase(const ExportOptions& options, Job& job) {
    CheckpointPtr base = openCheckpoint(options.base, {}, job);
    refuseIncomplete(base->findings, options.allowDamage);
    if (hasLora(*base)) {
        throw Error(Code::WrongBase, "{} is an adapter, not a base model. Supply the full model.",
                    base->location.path.string())
            .inFile(base->location.path);
    }
    return base;
}

fs::path folderOfBase(const fs::path& given) {
    const fs::path base = tidyPath(given);
    if (!nameExists(base)) {
        throw Error(Code::NotFound, "The base, {}, does not exist. Check the path.", base.string())
            .inFile(base);
    }
    return isFolder(base) ? base : base.parent_path();
}

}  // namespace

std::vector<const Checkpoint*> ExportInputs::checkpoints() const {
    if (base) return {checkpoint.get(), base.get()};
    return {checkpoint.get()};
}

std::vector<InputFilePtr> ExportInputs::files() const {
    std::vector<InputFilePtr> all = checkpoint->inputs;
    if (base) all.insert(all.end(), base->inputs.begin(), base->inputs.end());
    return all;
}

void ExportInputs::verifyUnchanged() const {
    checkpoint->verifyUnchanged();
    if (base) base->verifyUnchanged();
}

ExportInputs gatherInputs(CheckpointPtr checkpoint, const ExportOptions& options, Job& job) {
    refuseIncomplete(checkpoint->findings, options.allowDamage);
    ExportInputs inputs{std::move(checkpoint)};
    if (options.lora != LoraMode::None)
        inputs.adapterConfig = findAdapterConfig(*inputs.checkpoint, options.base);
    if (options.lora == LoraMode::Merge && !options.base.empty()) inputs.base = openBase(options, job);
    if (!options.base.empty())
        inputs.baseFolder = inputs.base ? inputs.base->location.folder : folderOfBase(options.base);
    return inputs;
}

}  // namespace lens
