#include "core/export/inputs.h"

#include "core/base/error.h"
#include "core/export/diffusers_folder.h"
#include "core/export/lightning.h"
#include "core/export/universal/state.h"
#include "core/formats/model_config.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/layouts/open.h"
#include "core/model/identity.h"
#include "core/transform/lora_names.h"
#include "core/transform/model_choice.h"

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

bool holdsWeights(const fs::path& path) {
    return !isFolder(path) || std::ranges::any_of(listFolder(path), hasWeightsExtension);
}

/// Null unless it has sound weights of a full model: a folder with only a config or a tokenizer will do.
CheckpointPtr openBaseAsWitness(const fs::path& path, Findings& findings, Job& job) {
    try {
        CheckpointPtr base = openCheckpoint(path, {}, job);
        if (hasLora(*base)) return nullptr;
        if (countOf(base->findings, Severity::Error) > 0) throw Error(base->findings.front());
        return base;
    } catch (const Error& error) {
        job.throwIfCancelled();
        if (!holdsWeights(path)) return nullptr;
        Finding warning(Code::WrongBase,
                        fmt::format("The weights of the base, {}, cannot be read, so the export is not held "
                                    "against them.",
                                    path.string()),
                        path);
        warning.details.push_back(error.finding().message);
        findings.push_back(warning.asWarning());
        return nullptr;
    }
}

void readConfig(const ExportInputs& inputs, const ExportOptions& options, TargetModel& model) {
    model.configFile = findSideFile(inputs.checkpoint->location, kConfigFile);
    if (model.configFile.empty() && !options.base.empty() && isFile(inputs.baseFolder / kConfigFile)) {
        model.configFile = inputs.baseFolder / kConfigFile;
        model.isConfigTheBases = true;
    }
    const bool isNeeded =
        options.lora != LoraMode::Adapter && (options.modelFolder || options.naming == Naming::Published);
    if (model.configFile.empty() && isNeeded) {
        throw Error(
            Code::NoModelFolder,
            "{} a config.json, and {} has none. Copy the model's there, or supply a base model's folder "
            "that has it.",
            options.modelFolder ? "A model folder needs" : "Published names need",
            inputs.checkpoint->location.folder.string())
            .withRemedy(Remedy::ChooseBase);
    }
    const bool isKnownBad = !model.isConfigTheBases && holds(inputs.checkpoint->findings, Code::BadConfig);
    if (model.configFile.empty() || (isKnownBad && !isNeeded)) return;

    model.config = readJsonFile(model.configFile);
    if (model.config.is_object()) return;
    throw Error(Code::BadConfig, "{} should hold a JSON object. Copy the model's config again.",
                model.configFile.string())
        .inFile(model.configFile);
}

bool hasOwnTokenizer(const Checkpoint& checkpoint) {
    return !findSideFile(checkpoint.location, "tokenizer_config.json").empty() ||
           !findSideFile(checkpoint.location, "tokenizer.json").empty();
}

void addBase(ExportInputs& inputs, const ExportOptions& options, Job& job) {
    inputs.baseFolder = folderOfBase(options.base);
    refuseWholePipeline(inputs.baseFolder, "base", Code::BadUsage);
    const bool isMerge = options.lora == LoraMode::Merge;
    if (!inputs.model.base)
        inputs.model.base =
            isMerge ? openBase(options, job) : openBaseAsWitness(options.base, inputs.findings, job);
    const bool fillsGaps = options.modelFolder && options.lora == LoraMode::None &&
                           !options.names.leavesSomeOut() &&
                           holds(inputs.checkpoint->findings, Code::FrozenNotSaved);
    if (isMerge || fillsGaps) inputs.base = inputs.model.base;
    if (isMerge) inputs.baseFolder = inputs.base->location.folder;
}

/// `base` is null unless another step has opened it already.
ExportInputs inputsOfStep(const CheckpointPtr& checkpoint, const ExportOptions& options, CheckpointPtr base,
                          Job& job) {
    ChosenDict chosen = chooseDict(checkpoint, options);
    refuseIncomplete(chosen.checkpoint->findings, options.allowDamage);
    ExportInputs inputs{.checkpoint = std::move(chosen.checkpoint),
                        .submodule = std::move(chosen.submodule),
                        .identity = identityOfWeights(*checkpoint, job)};
    inputs.model.base = std::move(base);
    if (!options.base.empty()) addBase(inputs, options, job);
    if (options.makesModel()) readConfig(inputs, options, inputs.model);
    inputs.mayHaveNewTokens = options.lora == LoraMode::Merge || hasOwnTokenizer(*inputs.checkpoint);
    return inputs;
}

}  // namespace

std::vector<const Checkpoint*> ExportInputs::checkpoints() const {
    std::vector<const Checkpoint*> all{checkpoint.get()};
    if (base) all.push_back(base.get());
    if (adapterConfig && adapterConfig->beside.tensors) all.push_back(adapterConfig->beside.tensors.get());
    for (const ExportInputs& step : earlier) {
        for (const Checkpoint* input : step.checkpoints()) {
            if (input != base.get()) all.push_back(input);
        }
    }
    return all;
}

std::vector<InputFilePtr> ExportInputs::files() const {
    std::vector<InputFilePtr> all;
    for (const Checkpoint* input : checkpoints())
        all.insert(all.end(), input->inputs.begin(), input->inputs.end());
    return all;
}

void ExportInputs::verifyUnchanged() const {
    for (const Checkpoint* input : checkpoints()) input->verifyUnchanged();
}

ExportInputs gatherInputs(const CheckpointPtr& checkpoint, const ExportOptions& options, Job& job) {
    ExportInputs inputs = inputsOfStep(checkpoint, options, nullptr, job);
    if (options.format == kLightningFormat) inputs.lightning = readLightningState(*checkpoint);
    if (options.isUniversal()) inputs.universal = readUniversalState(*checkpoint);
    for (const auto& [path, openOptions] : options.averagedWith)
        inputs.earlier.push_back(
            inputsOfStep(openCheckpoint(path, openOptions, job), options, inputs.model.base, job));
    return inputs;
}

}  // namespace lens
