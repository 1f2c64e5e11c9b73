#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/formats/json.h"

namespace lens {

/// A tokenizer and a chat template can each be stored in several forms, and transformers prefers some to
/// others. So a farther folder's file of another name could override the trained one. This keeps it out.
class TokenizerFiles {
public:
    /// Call it for each folder, nearest first, with its tokenizer_config.json or null. Removes the names that
    /// must not be taken.
    void sift(const fs::path& folder, const Json& tokenizerConfig, std::vector<std::string>& names);

    /// The content of a chat_template.jinja, if without one the tokenizer or the processor would miss the
    /// trained template.
    std::optional<std::string> templateToAdd() const;

private:
    /// As each of the two would load it; null for none.
    struct Templates {
        Json ofTokenizer;
        Json ofProcessor;

        bool any() const { return !ofTokenizer.is_null() || !ofProcessor.is_null(); }
    };

    static Templates templatesIn(const fs::path& folder, const Json& tokenizerConfig,
                                 const std::vector<std::string>& names);
    void siftTokenizer(const Json& tokenizerConfig, std::vector<std::string>& names);
    void siftTemplates(const Templates& templates, std::vector<std::string>& names);

    Templates trained_;
    bool hidesTemplate_ = false;
    bool hasProcessor_ = false;
    bool hasVocabulary_ = false;
    bool hasConfig_ = false;
    bool hasSpecialTokens_ = false;
};

}  // namespace lens
