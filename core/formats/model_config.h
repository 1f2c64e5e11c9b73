#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/dtype.h"
#include "core/formats/json.h"

namespace lens {

constexpr std::string_view kConfigFile = "config.json";
constexpr std::string_view kAdapterConfigFile = "adapter_config.json";

/// Whether transformers' models use that name for one end of `tie_word_embeddings`.
bool isHeadName(std::string_view name);
bool isEmbeddingName(std::string_view name);
/// Either of those two ends of a language model.
bool isEndName(std::string_view name);

/// Of "a.q_proj.weight", "q_proj".
std::string_view moduleOf(std::string_view name);

/// The dimension that is as wide as the model, in a weight whose name transformers' models agree on.
std::optional<size_t> hiddenAxisOf(std::string_view name);

/// What a config does not say is empty, or zero.
struct ModelSizes {
    std::string type;
    std::vector<int64_t> hidden;  // of the model and of its parts, such as a vision tower
    std::vector<int64_t> vocabulary;
    int64_t heads = 0;
    int64_t keyValueHeads = 0;
};

ModelSizes sizesInConfig(const Json& config);

/// Its `model_type`; empty if it has none.
std::string typeIn(const Json& config);

/// By a path such as "text_config.vocab_size"; null if there is none.
const Json& memberAt(const Json& config, std::string_view path);
/// The same, if it is a positive whole number.
std::optional<int64_t> sizeAt(const Json& config, std::string_view path);

/// Whether it holds the configs of inner models, such as a language model and a vision tower.
bool hasInnerModels(const Json& config);

bool isWrittenByTransformers5(const Json& config);

/// Nothing if the config does not say: the default then depends on the architecture.
std::optional<bool> declaresTiedHead(const Json& config);

/// Whether a class of that name predicts the next token.
bool isCausalClass(std::string_view name);

/// False if the architecture is a bare model or a classifier, with no `lm_head` to tie.
bool hasLanguageHead(const Json& config);

void setTiedHead(Json& config, bool tied);

/// Sets both spellings of the key, in nested configs too, since transformers trusts it over the weights.
void setDType(Json& config, DType dtype);

}  // namespace lens
