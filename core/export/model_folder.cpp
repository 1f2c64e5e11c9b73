#include "core/export/model_folder.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/patterns.h"
#include "core/base/text.h"
#include "core/export/side_files.h"
#include "core/formats/model_config.h"
#include "core/formats/older_config.h"
#include "core/io/folder.h"
#include "core/transform/quantize.h"

namespace lens {
namespace {

/// The run's config says how the run held its weights, and the base's how the base does. Those of a merge may
/// be the base's, and an optimizer's masters are never codes.
void reconcileQuantization(const ExportInputs& inputs, bool isQuantized, Json& config) {
    constexpr std::string_view kKey = "quantization_config";
    const bool mayBeOfOthers = inputs.checkpoint->facts.isTrainingState || inputs.model.isConfigTheBases;
    const bool isOfOtherWeights = inputs.base || (mayBeOfOthers && !isQuantized);
    if (!isOfOtherWeights) return;
    const fs::path basesFile = inputs.baseFolder / kConfigFile;
    const Json bases = isQuantized && nameExists(basesFile) ? readJsonFile(basesFile) : Json();
    const auto adopt = [&](Json& own, const Json& theirs) {
        own.erase(kKey);
        if (theirs.contains(kKey)) own[kKey] = theirs[kKey];
    };
    adopt(config, bases);
    if (member(config, "text_config").is_object()) adopt(config["text_config"], member(bases, "text_config"));
}

bool saysHowItIsQuantized(const Json& config, const std::vector<SideFile>& files) {
    return !member(config, "quantization_config").empty() ||
           !memberAt(config, "text_config.quantization_config").empty() ||
           std::ranges::any_of(files, isQuantizationConfig, &SideFile::name);
}

void declareFp8(const TargetModel& model, const StateDict& items, Scaling scaling, Json& config) {
    if (saysHowItIsQuantized(config, {})) {
        throw Error(
            Code::CannotQuantize,
            "{} has a quantization_config, so the weights may be quantized already, and fp8 is made only "
            "from plain ones. If they are plain, remove that entry.",
            model.configFile.string())
            .inFile(model.configFile);
    }
    config["quantization_config"] = quantizationConfigFor(*model.architecture, items, scaling);
}

bool isTokenizerOrProcessor(const SideFile& file) {
    return file.name.starts_with("tokenizer") || file.name.find("processor") != std::string::npos;
}

/// Custom code is reached only through the Auto class that the config maps to it.
std::string autoClassFor(const Json& autoMap, const std::string& name) {
    for (const auto& entry : autoMap.items()) {
        const bool leadsToIt =
            entry.value().is_string() && entry.value().get<std::string>().ends_with('.' + name);
        if (leadsToIt && entry.key().starts_with("AutoModel")) return entry.key();
    }
    return autoMap.contains("AutoModelForCausalLM") ? "AutoModelForCausalLM" : "AutoModel";
}

std::string classToLoadWith(const Json& config) {
    const std::string named = classNamedIn(config);
    const bool isLanguageModel = named.empty() || isCausalClass(named);
    const Json& autoMap = member(config, "auto_map");
    std::string name = isLanguageModel       ? "AutoModelForCausalLM"
                       : autoMap.is_object() ? autoClassFor(autoMap, named)
                                             : named;
    // The line is for pasting, so nothing but a plain class name may come from the file.
    return Patterns({R"([A-Za-z]\w*$)"}).matches(name) ? name : "AutoModel";
}

std::string purposeOf(const TargetModel& model, const ExportOptions& options) {
    const std::string_view merged = wordsOnMerging(options);
    if (!model.architecture)
        return fmt::format("A model folder under the trained names{}, for transformers", merged);
    const std::string_view readers = options.precision().isFp8() ? "serving in fp8" : "transformers";
    return fmt::format("A {} folder{}, for {}", model.architecture->name, merged, readers);
}

}  // namespace

bool ModelFolder::attracts(const std::string& name) const {
    return belongsToModel(name);
}

Extras ModelFolder::extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                              const StateDict& items) const {
    const Checkpoint& checkpoint = *inputs.checkpoint;
    std::vector<fs::path> folders = checkpoint.location.sideFolders;
    if (!inputs.baseFolder.empty()) folders.push_back(inputs.baseFolder);
    Json config = inputs.model.config;
    addOlderKeys(config);
    setDType(config, options.dtype);
    const bool isQuantized =
        std::ranges::any_of(items, [](const Item& item) { return item.origin->quantized; });
    reconcileQuantization(inputs, isQuantized, config);
    if (options.precision().isFp8()) declareFp8(inputs.model, items, options.scaling, config);

    Extras extras{.purpose = purposeOf(inputs.model, options)};
    extras.files = findSideFiles({.folders = folders,
                                  .runFolder = checkpoint.location.runFolder,
                                  .destination = options.isForElsewhere ? fs::path() : options.destination,
                                  .hasCustomCode = config.contains("auto_map"),
                                  .isQuantized = isQuantized,
                                  .allowDamage = options.allowDamage},
                                 extras.findings);
    if (isQuantized && !saysHowItIsQuantized(config, extras.files)) {
        extras.findings.emplace_back(Code::Quantized,
                                     "config.json has no quantization_config, so transformers would load the "
                                     "quantized codes as weights. Use the quantized model's config.");
    }
    if (std::ranges::none_of(extras.files, isTokenizerOrProcessor)) {
        extras.findings.emplace_back(
            Code::NoTokenizer,
            "No tokenizer was found beside the checkpoint; a base model's folder can supply one.");
    }
    if (mayLackTensors(inputs, options)) {
        extras.findings.emplace_back(
            Code::PartialModel,
            "The folder may lack some of the model's tensors; transformers fills those with random values.");
    }
    extras.files.insert(extras.files.begin(), SideFile::with(kConfigFile, formatJson(config)));
    extras.loadingCode = fmt::format("model = transformers.{}.from_pretrained({}{})", classToLoadWith(config),
                                     pythonLiteral(options.destination),
                                     config.contains("auto_map") ? ", trust_remote_code=True" : "");
    return extras;
}

}  // namespace lens
