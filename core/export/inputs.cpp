#include "core/export/inputs.h"

#include "core/base/error.h"
#include "core/export/adapter.h"
#include "core/formats/model_config.h"
#include "core/io/folder.h"
#include "core/layouts/open.h"
#include "core/transform/lora_names.h"

namespace lens {
namespace {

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

/// Null if it has no weights: a folder with only a config or a tokenizer will do.
CheckpointPtr openBaseIfAny(const fs::path& path, Job& job) {
    try {
        return openCheckpoint(path, {}, job);
    } catch (const Error& error) {
        if (error.code() != Code::NoCheckpoint) throw;
        return nullptr;
    }
}

TargetModel targetModelOf(const ExportInputs& inputs, const ExportOptions& options, Job& job) {
    TargetModel model{.configFile = findSideFile(inputs.checkpoint->location, kConfigFile),
                      .base = inputs.base};
    if (!model.base && !options.base.empty()) model.base = openBaseIfAny(options.base, job);
    if (model.configFile.empty() && !options.base.empty() && isFile(inputs.baseFolder / kConfigFile))
        model.configFile = inputs.baseFolder / kConfigFile;
    if (!model.configFile.empty()) model.config = readJsonFile(model.configFile);
    return model;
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
    if (options.lora == LoraMode::Merge && !options.base.empty()) inputs.base = openBase(options, job);
    if (!options.base.empty())
        inputs.baseFolder = inputs.base ? inputs.base->location.folder : folderOfBase(options.base);
    if (options.makesModel()) inputs.model = targetModelOf(inputs, options, job);
    if (options.lora != LoraMode::None) inputs.adapterConfig = findAdapterConfig(inputs, options);
    return inputs;
}

}  // namespace lens
