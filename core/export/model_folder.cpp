#include "core/export/model_folder.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/patterns.h"
#include "core/base/text.h"
#include "core/export/side_files.h"
#include "core/formats/model_config.h"
#include "core/io/folder.h"
#include "core/transform/lora_names.h"

namespace lens {
namespace {

Json readModelConfig(const std::vector<fs::path>& folders) {
    for (const fs::path& folder : folders) {
        const fs::path file = folder / kConfigFile;
        if (!nameExists(file)) continue;
        Json config = readJsonFile(file);
        if (config.is_object()) return config;
        throw Error(Code::BadConfig, "{} should hold a JSON object. Copy the model's config again.",
                    file.string())
            .inFile(file);
    }
    throw Error(
        Code::NoModelFolder,
        "A model folder needs a config.json, and {} has none. Copy the model's there, or supply a base "
        "model's folder that has it.",
        folders[0].string())
        .withRemedy(Remedy::ChooseBase);
}

/// The head, if a merge leaves it and the embedding as two tensors. Null if they are one, or one is absent.
const Item* headApartFromEmbedding(const StateDict& items) {
    const auto head = std::ranges::find_if(items, isHeadName, &Item::name);
    if (head == items.end() || std::ranges::none_of(items, isEmbeddingName, &Item::name)) return nullptr;
    const auto isSameAsHead = [&](const Item& item) {
        return isEmbeddingName(item.name) && item.source == head->source;
    };
    return std::ranges::any_of(items, isSameAsHead) ? nullptr : &*head;
}

bool areBothEndsTheBases(const StateDict& items, const Checkpoint* base) {
    return std::ranges::all_of(items, [base](const Item& item) {
        if (!isHeadName(item.name) && !isEmbeddingName(item.name)) return true;
        const Tensor* inBase = base != nullptr ? base->tensors.find(item.name) : nullptr;
        return inBase != nullptr && inBase->states[State::Weights] == item.source;
    });
}

/// An adapter on one end of a tie makes two tensors of it. A config that still tied them would have the
/// loader throw one away. Returns whether the head may be left to the config.
bool reconcileTie(const ExportInputs& inputs, LoraMode lora, const StateDict& items, Json& config,
                  Findings& findings) {
    if (declaresTiedHead(config) == false) return false;
    const Item* head = lora == LoraMode::Merge ? headApartFromEmbedding(items) : nullptr;
    if (head == nullptr) return declaresTiedHead(config) == true;
    if (areBothEndsTheBases(items, inputs.base.get())) return false;

    setTiedHead(config, false);
    findings.push_back({Code::Untied,
                        "The adapter trained the head and the embedding apart, so both are written, and "
                        "config.json now sets tie_word_embeddings to false.",
                        {},
                        {head->name}});
    return false;
}

/// The run's config says how the run held its weights. Those of a merge may be the base's, and an optimizer's
/// masters are never codes.
void reconcileQuantization(const ExportInputs& inputs, bool isQuantized, Json& config) {
    constexpr std::string_view kKey = "quantization_config";
    const bool isOfOtherWeights = inputs.base || (inputs.checkpoint->facts.isTrainingState && !isQuantized);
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
    return config.contains("quantization_config") ||
           member(config, "text_config").contains("quantization_config") ||
           std::ranges::any_of(files, isQuantizationConfig, &SideFile::name);
}

bool isTokenizerOrProcessor(const SideFile& file) {
    return file.name.starts_with("tokenizer") || file.name.find("processor") != std::string::npos;
}

bool mayLackTensors(const Checkpoint& checkpoint, const ExportOptions& options) {
    const NameRules& rules = options.names;
    const bool lacksFrozen =
        options.lora == LoraMode::None && holds(checkpoint.findings, Code::FrozenNotSaved);
    return lacksFrozen || rules.excludeFrozen || !rules.include.empty() || !rules.exclude.empty();
}

std::string classToLoadWith(const Json& config) {
    const Json& architectures = member(config, "architectures");
    const bool namesOne = architectures.is_array() && !architectures.empty() && architectures[0].is_string();
    std::string name = namesOne ? architectures[0].get<std::string>() : "";
    if (name.empty() || name.ends_with("ForCausalLM") || name.ends_with("LMHeadModel"))
        return "AutoModelForCausalLM";

    // The line is for pasting, so nothing but a plain class name may come from the file.
    const bool isPlain = Patterns({R"([A-Za-z]\w*$)"}).matches(name);
    return isPlain && !config.contains("auto_map") ? name : "AutoModel";
}

}  // namespace

bool ModelFolder::attracts(const std::string& name) const {
    return belongsToModel(name);
}

Extras ModelFolder::extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                              const StateDict& items) const {
    const Checkpoint& checkpoint = *inputs.checkpoint;
    if (options.lora == LoraMode::None && hasLora(checkpoint)) {
        throw Error(Code::NoModelFolder, "{} is a LoRA run, whose names transformers would not recognise.",
                    checkpoint.location.path.string())
            .withRemedy(Remedy::ChooseLoraMode);
    }
    std::vector<fs::path> folders = checkpoint.location.sideFolders;
    if (!inputs.baseFolder.empty()) folders.push_back(inputs.baseFolder);
    Json config = readModelConfig(folders);
    setDType(config, options.dtype);
    const bool isQuantized =
        std::ranges::any_of(items, [](const Item& item) { return item.origin->quantized; });
    reconcileQuantization(inputs, isQuantized, config);

    Extras extras;
    extras.configTiesHead = reconcileTie(inputs, options.lora, items, config, extras.findings);
    extras.files = findSideFiles({.folders = folders,
                                  .runFolder = checkpoint.location.runFolder,
                                  .destination = options.destination,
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
    if (mayLackTensors(checkpoint, options)) {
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
