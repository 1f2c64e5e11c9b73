#include "core/formats/model_config.h"

#include <algorithm>

#include "core/base/text.h"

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
    return name.ends_with(".weight") && std::ranges::count(modules, moduleOf(name)) > 0;
}

/// By the first of the keys that has one; zero if none does.
int64_t firstSizeIn(const Json& config, std::initializer_list<std::string_view> keys) {
    for (const std::string_view key : keys) {
        if (const auto size = sizeAt(config, key)) return *size;
    }
    return 0;
}

void addWidths(const Json& config, ModelSizes& sizes) {
    const auto add = [&](std::vector<int64_t>& known, std::initializer_list<std::string_view> keys) {
        const int64_t size = firstSizeIn(config, keys);
        if (size > 0 && (known.empty() || known.front() != size)) known.push_back(size);
    };
    add(sizes.hidden, {"hidden_size", "n_embd", "d_model"});
    add(sizes.vocabulary, {"vocab_size", "padded_vocab_size"});
    for (const auto& entry : config.items()) {
        if (entry.value().is_object() && entry.key().ends_with("_config")) addWidths(entry.value(), sizes);
    }
}

}  // namespace

std::string_view moduleOf(std::string_view name) {
    const std::string_view path = name.substr(0, name.rfind('.'));
    return path.substr(path.rfind('.') + 1);
}

bool isHeadName(std::string_view name) {
    return isWeightOfAny(name, {"lm_head", "embed_out"}) || name.ends_with("cls.predictions.decoder.weight");
}

bool isEmbeddingName(std::string_view name) {
    return isWeightOfAny(name,
                         {"embed_tokens", "wte", "word_embeddings", "embed_in", "tok_embeddings", "shared"});
}

bool isEndName(std::string_view name) {
    return isHeadName(name) || isEmbeddingName(name);
}

std::optional<size_t> hiddenAxisOf(std::string_view name) {
    const bool readsIt =
        isWeightOfAny(name, {"q_proj", "k_proj", "v_proj", "qkv_proj", "query_key_value", "Wqkv", "W_pack",
                             "gate_proj", "up_proj", "gate_up_proj", "dense_h_to_4h", "fc1"});
    if (readsIt || isEndName(name)) return 1;
    const bool writesIt = isWeightOfAny(name, {"o_proj", "out_proj", "down_proj", "dense_4h_to_h", "fc2"}) ||
                          name.ends_with("attention.dense.weight");
    const bool normsIt =
        isWeightOfAny(name, {"input_layernorm", "post_attention_layernorm", "final_layernorm",
                             "final_layer_norm", "ln_1", "ln_2", "ln_f"}) ||
        name.ends_with("model.norm.weight");
    return writesIt || normsIt ? std::optional<size_t>(0) : std::nullopt;
}

ModelSizes sizesInConfig(const Json& config) {
    ModelSizes sizes{.type = typeIn(config)};
    addWidths(config, sizes);
    sizes.heads = firstSizeIn(config, {"num_attention_heads", "n_heads"});
    sizes.keyValueHeads =
        firstSizeIn(config, {"multi_query_group_num", "num_kv_heads", "num_key_value_heads"});
    if (sizes.keyValueHeads == 0) sizes.keyValueHeads = sizes.heads;
    return sizes;
}

std::string typeIn(const Json& config) {
    const Json& type = member(config, "model_type");
    return type.is_string() ? type.get<std::string>() : "";
}

const Json& memberAt(const Json& config, std::string_view path) {
    const size_t dot = path.find('.');
    if (dot == std::string_view::npos) return member(config, path);
    return memberAt(member(config, path.substr(0, dot)), path.substr(dot + 1));
}

std::optional<int64_t> sizeAt(const Json& config, std::string_view path) {
    const Json& size = memberAt(config, path);
    return size.is_number_integer() && size > 0 ? std::optional(size.get<int64_t>()) : std::nullopt;
}

bool hasInnerModels(const Json& config) {
    for (const auto& entry : config.items()) {
        const bool isOfModel = entry.key().ends_with("_config") && entry.key() != "quantization_config";
        if (entry.value().is_object() && (isOfModel || entry.value().contains("model_type"))) return true;
    }
    return false;
}

bool isWrittenByTransformers5(const Json& config) {
    const Json& version = member(config, "transformers_version");
    if (!version.is_string()) return false;
    const auto text = version.get<std::string>();
    return parseDigits(text.substr(0, text.find('.'))) >= 5;
}

std::optional<bool> declaresTiedHead(const Json& config) {
    const Json& outer = member(config, kTieKey);
    const Json& inner = member(member(config, "text_config"), kTieKey);
    if (outer.is_boolean() && inner.is_boolean() && outer != inner) return std::nullopt;
    if (outer.is_boolean()) return outer.get<bool>();
    return inner.is_boolean() ? std::optional(inner.get<bool>()) : std::nullopt;
}

bool isCausalClass(std::string_view name) {
    return name.ends_with("ForCausalLM") || name.ends_with("LMHeadModel");
}

bool hasLanguageHead(const Json& config) {
    const Json& architectures = member(config, "architectures");
    if (!architectures.is_array() || architectures.empty() || !architectures[0].is_string()) return true;
    const auto name = architectures[0].get<std::string>();
    return isCausalClass(name) || name.ends_with("ForConditionalGeneration");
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
