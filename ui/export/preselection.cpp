#include "ui/export/preselection.h"

#include <algorithm>
#include <cctype>

#include "core/service/formats.h"

namespace lens::ui {
namespace {

/// It must become neither a path nor an extension.
std::string asPartOfName(std::string_view word) {
    std::string part(word);
    std::ranges::replace_if(
        part,
        [](unsigned char letter) { return letter < 0x80 && std::isalnum(letter) == 0 && letter != '-'; },
        '_');
    return part;
}

/// False if other steps or models lie in the same folder, or may come to.
bool standsForItsFolder(const CheckpointInfo& checkpoint) {
    const Location& location = checkpoint.location;
    if (!checkpoint.facts.isTrainingState) {
        const std::string file = location.path.filename();
        return file.starts_with("model.") || file.starts_with("pytorch_model.");
    }
    if (checkpoint.facts.isLightning && !location.runFolder.empty()) return true;
    if (checkpoint.facts.isStateDict) return !location.runFolder.empty() && checkpoint.choices.models.empty();
    const auto isBeside = [&location](const Location::Step& step) {
        return step.path != location.path && step.path.parent_path() == location.folder;
    };
    return !location.runFolder.empty() && std::ranges::none_of(location.steps, isBeside) &&
           location.path.filename().native().starts_with("global_step");
}

}  // namespace

ExportOptions usualOptions(const CheckpointInfo& checkpoint, bool isSelection) {
    ExportOptions options{.dtype = checkpoint.facts.precision.value_or(DType::F32)};
    if (isSelection) return options;

    const ExportChoices& choices = checkpoint.choices;
    // Lightning saves no config, so one that lies there was put there for another library.
    if (choices.isLightning && !choices.hasModelConfig && !choices.hasAdapterConfig)
        options.format = kLightningFormat;
    // Whichever needs no base to be looked for.
    if (choices.hasLora)
        options.lora = choices.hasLoraBase && choices.hasModelConfig ? LoraMode::Merge : LoraMode::Adapter;
    // LoRA and diffusers runs seldom save a config, and take the base's.
    options.modelFolder = choices.hasModelConfig || choices.hasLora || choices.looksLikeDiffusers;
    return options;
}

fs::path usualDestination(const CheckpointInfo& checkpoint, const std::string& prefix) {
    const Location& location = checkpoint.location;
    const auto isLightningSave = [](const fs::path& path) { return path.extension() == ".ckpt"; };
    const fs::path& step = isLightningSave(location.path) ? location.path : location.folder;
    // Not "checkpoint-N-export": the Trainer deletes old folders whose names start like that.
    fs::path name = prefix + step.filename().string();
    // mmengine calls a folder iter_500.pth, which as a destination would mean one file.
    if (formatOfDestination(name) || isLightningSave(name)) name.replace_extension();
    if (step != location.path && !standsForItsFolder(checkpoint))
        name += '-' + asPartOfName(location.path.filename().string());
    return step.parent_path() / name;
}

std::string suffixFor(const ExportOptions& options, const CheckpointInfo& checkpoint, bool isSelection) {
    std::string suffix;
    const auto addIf = [&suffix](bool applies, std::string_view word) {
        if (applies) suffix += '-' + asPartOfName(word);
    };
    const auto isUsualModel = [&options](const ModelInfo& model) {
        return model.isUsual && model.name == options.model;
    };
    addIf(!options.model.empty() && std::ranges::none_of(checkpoint.choices.models, isUsualModel),
          options.model);
    addIf(options.lora == LoraMode::Adapter, "adapter");
    addIf(options.lora == LoraMode::Merge, "merged");
    addIf(options.names.leavesSomeOut(), isSelection ? "selection" : "part");
    addIf(options.state != State::Weights, options.state == State::Module ? "16bit" : nameOf(options.state));
    addIf(options.precision() != usualOptions(checkpoint, isSelection).precision(),
          nameOf(options.precision()));
    return suffix;
}

std::string suffixOfMean(const std::vector<RunStep>& steps) {
    return "-mean-of-" + std::to_string(steps.size()) + "-to-" + asPartOfName(steps.back().name);
}

}  // namespace lens::ui
