#include "core/export/tokenizer_files.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/patterns.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

bool isVocabularyFile(const std::string& name) {
    static const Patterns kKnown({R"((tokenizer|\w*vocab|tekken)\.(json|txt|bpe)$)",
                                  R"(tokenizer\.model\.v\w+$|.*\.(model|spm|tiktoken)$)"});
    return kKnown.matches(name);
}

bool isTemplateFile(const std::string& name) {
    return name.ends_with(".jinja") || name == "chat_template.json";
}

}  // namespace

void TokenizerFiles::sift(const fs::path& folder, const Json& tokenizerConfig,
                          std::vector<std::string>& names) {
    siftTokenizer(tokenizerConfig, names);
    siftTemplates(templatesIn(folder, tokenizerConfig, names), names);
}

void TokenizerFiles::siftTokenizer(const Json& tokenizerConfig, std::vector<std::string>& names) {
    const bool isWhole = hasVocabulary_ && hasConfig_;
    std::erase_if(names, [&](const std::string& name) {
        if (name == "special_tokens_map.json") return isWhole || hasSpecialTokens_;
        const bool completesVocabulary =
            name == "merges.txt" || name == "bpe.codes" || name == "added_tokens.json";
        return hasVocabulary_ && (isVocabularyFile(name) || completesVocabulary);
    });
    hasVocabulary_ = hasVocabulary_ || std::ranges::any_of(names, isVocabularyFile);
    hasConfig_ = hasConfig_ || !tokenizerConfig.is_null();
    hasSpecialTokens_ = hasSpecialTokens_ || tokenizerConfig.contains("eos_token");
}

TokenizerFiles::Templates TokenizerFiles::templatesIn(const fs::path& folder, const Json& tokenizerConfig,
                                                      const std::vector<std::string>& names) {
    const auto templateIn = [&](const std::string& name) -> Json {
        if (std::ranges::count(names, name) == 0) return nullptr;
        try {
            if (name.ends_with(".jinja")) return readTextFile(folder / name);
            return member(readJsonFile(folder / name), "chat_template");
        } catch (const Error&) {
            return nullptr;  // copying it says what is wrong
        }
    };
    const Json ownFile = templateIn("chat_template.jinja");
    Templates templates{ownFile, templateIn("chat_template.json")};
    if (templates.ofTokenizer.is_null()) templates.ofTokenizer = member(tokenizerConfig, "chat_template");
    if (templates.ofProcessor.is_null()) templates.ofProcessor = ownFile;
    if (templates.ofProcessor.is_null()) templates.ofProcessor = templateIn("processor_config.json");
    return templates;
}

void TokenizerFiles::siftTemplates(const Templates& templates, std::vector<std::string>& names) {
    hasProcessor_ = hasProcessor_ || std::ranges::any_of(names, [](const std::string& name) {
                        return name.ends_with("processor_config.json") || name == "chat_template.json";
                    });
    if (!trained_.any()) {
        trained_ = templates;
        return;
    }
    // A run that saved only its tokenizer, with the template unchanged, still needs the processor's.
    const bool isUnchanged =
        !templates.ofTokenizer.is_null() && templates.ofTokenizer == trained_.ofTokenizer;
    if (isUnchanged && (trained_.ofProcessor.is_null() || trained_.ofProcessor == trained_.ofTokenizer))
        return;
    std::erase_if(names, isTemplateFile);
    hidesTemplate_ = hidesTemplate_ || templates.any();
}

std::optional<std::string> TokenizerFiles::templateToAdd() const {
    if (!hidesTemplate_) return std::nullopt;
    if (trained_.ofTokenizer.is_null() && trained_.ofProcessor.is_string())
        return trained_.ofProcessor.get<std::string>();
    if (hasProcessor_ && trained_.ofProcessor.is_null() && trained_.ofTokenizer.is_string())
        return trained_.ofTokenizer.get<std::string>();
    return std::nullopt;
}

}  // namespace lens
