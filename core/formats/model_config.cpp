#include "core/formats/model_config.h"

#include <algorithm>

namespace lens {
namespace {

constexpr std::string_view kTieKey = "tie_word_embeddings";

void setNestedDTypes(Json& config, std::string_view name) {
    for (const auto& entry : config.items()) {
        if (entry.value().is_object() && entry.key().ends_with("_config") &&
            entry.key() != "quantization_config") {
            setNestedDTypes(entry.value(), name);
        }
        if ((entry.key() == "dtype" || entry.key() == "torch_dtype") && entry.value().is_string()) {
            entry.value() = name;
        }
    }
}

bool isWeightOfAny(std::string_view name, std::initializer_list<std::string_view> modules) {
    constexpr std::string_view kWeight = ".weight";
    if (!name.ends_with(kWeight)) return false;
    name.remove_suffix(kWeight.size());
    return std::ranges::count(modules, name.substr(name.rfind('.') + 1)) > 0;
}

}  // namespace

bool isHeadName(std::string_view name) {
    return isWeightOfAny(name, {"lm_head", "embed_out"}) || name.ends_with("cls.predictions.decoder.weight");
}

bool isEmbeddingName(std::string_view name) {
    return isWeightOfAny(name,
                         {"embed_tokens", "wte", "word_embeddings", "embed_in", "tok_embeddings", "shared"});
}

std::optional<bool> declaresTiedHead(const Json& config) {
    const Json& outer = member(config, kTieKey);
    const Json& inner = member(member(config, "text_config"), kTieKey);
    if (outer.is_boolean() && inner.is_boolean() && outer != inner) return std::nullopt;
    if (outer.is_boolean()) return outer.get<bool>();
    return inner.is_boolean() ? std::optional(inner.get<bool>()) : std::nullopt;
}

bool hasLanguageHead(const Json& config) {
    const Json& architectures = member(config, "architectures");
    if (!architectures.is_array() || architectures.empty() || !architectures[0].is_string()) return true;
    const auto name = architectures[0].get<std::string>();
    return name.ends_with("ForCausalLM") || name.ends_with("LMHeadModel") ||
           name.ends_with("ForConditionalGeneration");
}

void setTiedHead(Json& config, bool tied) {
    config[std::string(kTieKey)] = tied;
    if (member(config, "text_config").is_object()) config["text_config"][std::string(kTieKey)] = tied;
}

void setDType(Json& config, DType dtype) {
    const std::string_view name = infoOf(dtype).torchName;
    setNestedDTypes(config, name);
    config["dtype"] = name;
    config["torch_dtype"] = name;
}

}  // namespace lens
