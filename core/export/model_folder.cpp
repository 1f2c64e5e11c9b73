#include "core/export/model_folder.h"

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/patterns.h"
#include "core/base/text.h"
#include "core/export/sharding.h"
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

std::vector<fs::path> foldersToSearch(const ExportPlan& plan) {
    std::vector<fs::path> folders = plan.checkpoint->location.sideFolders();
    if (plan.base) {
        folders.push_back(plan.base->location.folder);
    } else if (!plan.options.base.empty()) {
        const fs::path base = tidyPath(plan.options.base);
        if (!nameExists(base)) throw Error("The base, {}, does not exist. Check the path.", base.string());
        folders.push_back(isFolder(base) ? base : base.parent_path());
    }
    return folders;
}

/// Returns whether the head may be left to the config.
bool reconcileTie(ExportPlan& plan, const StateDict& items, Json& config) {
    if (declaresTiedHead(config) == false) return false;
    const auto head = std::ranges::find_if(items, isHeadName, &Item::name);
    const bool hasEmbedding = std::ranges::any_of(items, isEmbeddingName, &Item::name);
    const bool isShared = head != items.end() && std::ranges::any_of(items, [&](const Item& item) {
                              return isEmbeddingName(item.name) && item.source == head->source;
                          });
    if (head == items.end() || !hasEmbedding || isShared || plan.options.lora != LoraMode::Merge)
        return declaresTiedHead(config) == true;

    // Stored apart in the base and untouched by the adapter, the two are as the base had them.
    const auto isUntouched = [&](const Item& item) {
        const Tensor* inBase = plan.base ? plan.base->tensors.find(item.name) : nullptr;
        return !(isHeadName(item.name) || isEmbeddingName(item.name)) ||
               (inBase != nullptr && inBase->states[State::Weights] == item.source);
    };
    if (std::ranges::all_of(items, isUntouched)) return false;
    setTiedHead(config, false);
    plan.findings.push_back({Severity::Warning,
                             "untied",
                             "The adapter trained the head and the embedding apart, so both are written, and "
                             "config.json now sets "
                             "tie_word_embeddings to false.",
                             {},
                             {head->name}});
    return false;
}

void addCopies(ExportPlan& plan, const std::vector<fs::path>& folders, bool hasCustomCode) {
    std::set<std::string> taken;
    const auto addCopy = [&](const fs::path& folder, const std::string& name) {
        if (!isFile(folder / name) || !taken.insert(name).second) return;
        plan.sideFiles.push_back({.name = name,
                                  .copyOf = folder / name,
                                  .bytes = FileIdentity::of(folder / name).value_or(FileIdentity{}).bytes});
    };
    for (const fs::path& folder : folders) {
        const fs::path tokenizer = folder / "tokenizer_config.json";
        const bool needsCode =
            hasCustomCode ||
            (isFile(tokenizer) && readWholeFile(tokenizer).find("\"auto_map\"") != std::string::npos);
        for (const std::string& name : listFolder(folder)) {
            if (belongsToModel(name, needsCode && folder != plan.checkpoint->location.runFolder))
                addCopy(folder, name);
        }
        for (const std::string& name : listFolder(folder / kTemplatesFolder)) {
            if (name.ends_with(".jinja")) addCopy(folder, fmt::format("{}/{}", kTemplatesFolder, name));
        }
    }
    if (std::ranges::none_of(taken, [](const std::string& name) {
            return name.starts_with("tokenizer") || name.find("processor") != std::string::npos;
        })) {
        plan.findings.push_back(
            {Severity::Note, "no-tokenizer",
             "No tokenizer was found beside the checkpoint; a base model's folder (--base) can supply one."});
    }
}

}  // namespace

bool addModelFolderFiles(ExportPlan& plan, const StateDict& items) {
    if (plan.options.lora == LoraMode::None && hasLora(*plan.checkpoint)) {
        throw Error("{} is a LoRA run, whose names transformers would not recognise. Add --lora merge for a "
                    "full model, or "
                    "use --lora adapter.",
                    plan.checkpoint->location.path.string());
    }
    const std::vector<fs::path> folders = foldersToSearch(plan);
    const auto home =
        std::ranges::find_if(folders, [](const fs::path& folder) { return isFile(folder / kConfigFile); });
    if (home == folders.end()) {
        throw Error("A model folder needs a config.json, and {} has none. Copy the model's there, or name a "
                    "folder that has "
                    "it with --base.",
                    folders[0].string());
    }
    Json config = readJsonFile(*home / kConfigFile);
    if (!config.is_object())
        throw Error("{} should hold a JSON object. Copy the model's config again.",
                    (*home / kConfigFile).string());
    setDType(config, plan.options.dtype);
    if (plan.base && std::ranges::none_of(items, [](const Item& item) { return item.origin->quantized; }))
        config.erase("quantization_config");
    const bool tiesHead = reconcileTie(plan, items, config);

    plan.sideFiles.push_back(sideFileWith(std::string(kConfigFile), formatJson(config)));
    addCopies(plan, folders, config.contains("auto_map"));
    const NameRules& rules = plan.options.names;
    const bool lacksFrozen =
        plan.options.lora == LoraMode::None &&
        std::ranges::count(plan.checkpoint->findings, "frozen-not-saved", &Finding::code) > 0;
    if (lacksFrozen || rules.excludeFrozen || !rules.include.empty() || !rules.exclude.empty()) {
        plan.findings.push_back({Severity::Warning, "partial-model",
                                 "The folder may lack some of the model's tensors; transformers fills those "
                                 "with random values."});
    }
    return tiesHead;
}

std::string loadingCodeForModelFolder(const std::vector<SideFile>& files, const std::string& folderLiteral) {
    const JsonTable config = parseJsonTable(std::ranges::find(files, kConfigFile, &SideFile::name)->content);
    const bool hasCustomCode = config.contains("auto_map");
    const JsonTable architectures = config.value("architectures", JsonTable::array());
    const std::string architecture =
        architectures.is_array() && !architectures.empty() && architectures[0].is_string()
            ? architectures[0].get<std::string>()
            : "";
    // The line is for pasting, so nothing but a plain class name may come from the file.
    const bool isPlain = Patterns({R"([A-Za-z]\w*$)"}).matches(architecture);
    const bool isCausal = architecture.empty() || architecture.ends_with("ForCausalLM") ||
                          architecture.ends_with("LMHeadModel");
    return fmt::format("model = transformers.{}.from_pretrained({}{})",
                       isCausal                    ? "AutoModelForCausalLM"
                       : isPlain && !hasCustomCode ? architecture
                                                   : "AutoModel",
                       folderLiteral, hasCustomCode ? ", trust_remote_code=True" : "");
}

}  // namespace lens
