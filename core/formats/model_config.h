#pragma once

#include <optional>

#include "core/base/dtype.h"
#include "core/formats/json.h"

namespace lens {

constexpr std::string_view kConfigFile = "config.json";
constexpr std::string_view kAdapterConfigFile = "adapter_config.json";

/// Whether transformers' models use that name for one end of `tie_word_embeddings`.
bool isHeadName(std::string_view name);
bool isEmbeddingName(std::string_view name);

/// Nothing if the config does not say: the default then depends on the architecture.
std::optional<bool> declaresTiedHead(const Json& config);

/// False if the architecture is a bare model or a classifier, with no `lm_head` to tie.
bool hasLanguageHead(const Json& config);

void setTiedHead(Json& config, bool tied);

/// Sets both spellings of the key, in nested configs too, since transformers trusts it over the weights.
void setDType(Json& config, DType dtype);

}  // namespace lens
