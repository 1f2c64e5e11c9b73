#include "core/transform/lora_names.h"

#include <re2/re2.h>

#include <algorithm>

namespace lens {
namespace {

std::string withoutPeftLayers(std::string name) {
    static const RE2 kLayer(R"(\.(?:base_layer|token_adapter|original_module)\b)");
    RE2::GlobalReplace(&name, kLayer, "");
    return name;
}

}  // namespace

LoraName parseLoraName(const std::string& name) {
    static const RE2 kLinear(R"((.+)\.lora_([AB])(?:\.([^.]+))?\.(weight|bias))");
    static const RE2 kEmbedding(R"((.+)\.lora_embedding_([AB])(?:\.([^.]+))?)");
    static const RE2 kMagnitude(R"((.+)\.lora_magnitude_vector(?:\.([^.]+?))??(?:\.weight)?)");
    static const RE2 kTokens(R"((.+\.token_adapter)\.trainable_tokens_delta(?:\.([^.]+))?)");
    static const RE2 kRepeat(R"(.+\.(?:modules_to_save\.[^.]+|trainable_tokens_original(?:\.[^.]+)?))");
    static const RE2 kReplacement(R"((.+)\.modules_to_save\.([^.]+)\.(.+))");
    static const RE2 kWrapped(R"((.+)\.(base_layer|original_module)\.(.+))");

    using Role = LoraName::Role;
    const std::string live = name.starts_with(kPeftPrefix) ? name.substr(kPeftPrefix.size()) : name;
    LoraName parsed{.merged = live};
    std::string& wrapper = parsed.wrapper;
    std::string inAdapter = live;
    std::string kind;
    std::string rest;
    if (RE2::FullMatch(live, kLinear, &wrapper, &kind, &parsed.adapter, &rest)) {
        parsed.role = kind == "A" ? Role::A : Role::B;
        if (rest == "bias") parsed.role = Role::Bias;
        inAdapter = wrapper + ".lora_" + kind + "." + rest;
    } else if (RE2::FullMatch(live, kEmbedding, &wrapper, &kind, &parsed.adapter)) {
        parsed.role = kind == "A" ? Role::A : Role::B;
        parsed.isEmbedding = true;
        inAdapter = wrapper + ".lora_embedding_" + kind;
    } else if (RE2::FullMatch(live, kMagnitude, &wrapper, &parsed.adapter)) {
        parsed.role = Role::Magnitude;
        inAdapter = wrapper + ".lora_magnitude_vector";
    } else if (RE2::FullMatch(live, kTokens, &wrapper, &parsed.adapter)) {
        parsed.role = Role::Tokens;
        inAdapter = wrapper + ".trainable_tokens_delta";
    } else if (RE2::FullMatch(live, kRepeat)) {
        parsed.role = Role::Repeat;
    } else if (RE2::FullMatch(live, kReplacement, &wrapper, &parsed.adapter, &rest)) {
        parsed.role = Role::Replacement;
        inAdapter = wrapper + "." + rest;
        parsed.merged = inAdapter;
    } else if (RE2::FullMatch(live, kWrapped, &wrapper, &kind, &rest)) {
        parsed.role = live.find(".original_module.") == std::string::npos ? Role::BaseLayer : Role::Replaced;
    } else if (live.find(".lora_") != std::string::npos ||
               live.find(".trainable_tokens_") != std::string::npos) {
        parsed.role = Role::Unknown;
    }
    if (!wrapper.empty()) {
        parsed.module = withoutPeftLayers(wrapper);
        parsed.merged = parsed.isAdapterPart() ? parsed.module + ".weight" : withoutPeftLayers(parsed.merged);
    }
    parsed.saved = std::string(kPeftPrefix) + inAdapter;
    return parsed;
}

std::string parentOf(const std::string& name) {
    const size_t dot = name.rfind('.');
    return dot == std::string::npos ? "" : name.substr(0, dot);
}

std::string leafOf(const std::string& name) {
    return name.substr(name.rfind('.') + 1);
}

bool startsAtZeroInLora(const std::string& name) {
    if (name.find("lora_") == std::string::npos) return false;
    const LoraName parsed = parseLoraName(name);
    return parsed.role == (parsed.isEmbedding ? LoraName::Role::A : LoraName::Role::B);
}

bool hasLora(const Checkpoint& checkpoint) {
    return std::ranges::any_of(checkpoint.tensors, [](const Tensor& tensor) {
        return tensor.name.find(".lora_") != std::string::npos &&
               parseLoraName(tensor.name).role == LoraName::Role::A;
    });
}

}  // namespace lens
