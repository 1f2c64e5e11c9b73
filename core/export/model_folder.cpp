#include "core/export/model_folder.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/patterns.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/transform/lora_names.h"

namespace lens {
namespace {

constexpr std::string_view kTemplatesFolder = "additional_chat_templates";

/// A list of what belongs, since a list of training state could never be complete.
bool belongsToModel(const std::string& name, bool hasCustomCode) {
    static const Patterns kKnown({
        R"((generation|\w*processor|feature_extractor)_config\.json$)",
        R"((\w*tokenizer\w*|special_tokens_map|added_tokens|\w*vocab|tekken|normalizer)\.(json|txt|model|bpe)$)",
        R"(tokenizer\.model\.v\w+$|merges\.txt$|bpe\.codes$|[^.].*\.(model|spm|tiktoken)$)",
        R"(chat_template\.(jinja|json)$)",
        R"((modeling|configuration|tokenization|\w*processing|feature_extraction|generation)_\w+\.py$)",
    });
    return kKnown.matches(name) ||
           (hasCustomCode && name.ends_with(".py") && name[0] != '.' && !name.starts_with("zero_to_"));
}

std::vector<fs::path> foldersToSearch(const ExportInputs& inputs, const fs::path& givenBase) {
    std::vector<fs::path> folders = inputs.checkpoint->location.sideFolders;
    if (inputs.base) {
        folders.push_back(inputs.base->location.folder);
    } else if (!givenBase.empty()) {
        const fs::path base = tidyPath(givenBase);
        if (!nameExists(base)) {
            throw Error(Code::NotFound, "The base, {}, does not exist. Check the path.", base.string())
                .inFile(base);
        }
        folders.push_back(isFolder(base) ? base : base.parent_path());
    }
    return folders;
}

Json readModelConfig(const std::vector<fs::path>& folders) {
    for (const fs::path& folder : folders) {
        const fs::path file = folder / kConfigFile;
        if (!isFile(file)) continue;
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

bool tokenizerNeedsCode(const fs::path& folder) {
    const fs::path config = folder / "tokenizer_config.json";
    return isFile(config) && readWholeFile(config).find("\"auto_map\"") != std::string::npos;
}

/// Each name comes from the first folder that has it. Python files in a run folder are the training script's.
std::vector<SideFile> filesToCopy(const std::vector<fs::path>& folders, const fs::path& runFolder,
                                  bool hasCustomCode) {
    std::vector<SideFile> copies;
    const auto addCopy = [&](const fs::path& folder, const std::string& name) {
        const fs::path path = folder / name;
        if (!isFile(path) || std::ranges::count(copies, name, &SideFile::name) > 0) return;
        copies.push_back(
            {.name = name, .copyOf = path, .bytes = FileIdentity::of(path).value_or(FileIdentity{}).bytes});
    };
    for (const fs::path& folder : folders) {
        const bool takesCode = (hasCustomCode || tokenizerNeedsCode(folder)) && folder != runFolder;
        for (const std::string& name : listFolder(folder)) {
            if (belongsToModel(name, takesCode)) addCopy(folder, name);
        }
        for (const std::string& name : listFolder(folder / kTemplatesFolder)) {
            if (name.ends_with(".jinja")) addCopy(folder, fmt::format("{}/{}", kTemplatesFolder, name));
        }
    }
    return copies;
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

std::vector<std::string_view> ModelFolder::rivals() const {
    return {kAdapterConfigFile};
}

Extras ModelFolder::extrasFor(const ExportInputs& inputs, const ExportOptions& options,
                              const StateDict& items) const {
    const Checkpoint& checkpoint = *inputs.checkpoint;
    if (options.lora == LoraMode::None && hasLora(checkpoint)) {
        throw Error(Code::NoModelFolder, "{} is a LoRA run, whose names transformers would not recognise.",
                    checkpoint.location.path.string())
            .withRemedy(Remedy::ChooseLoraMode);
    }
    const std::vector<fs::path> folders = foldersToSearch(inputs, options.base);
    Json config = readModelConfig(folders);
    setDType(config, options.dtype);
    const bool isQuantized =
        std::ranges::any_of(items, [](const Item& item) { return item.origin->quantized; });
    if (inputs.base && !isQuantized) config.erase("quantization_config");

    Extras extras;
    extras.configTiesHead = reconcileTie(inputs, options.lora, items, config, extras.findings);
    extras.files = filesToCopy(folders, checkpoint.location.runFolder, config.contains("auto_map"));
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
