#include "core/transform/lora_names.h"

#include <re2/re2.h>

#include <algorithm>

namespace lens {

LoraName::LoraName(const std::string& name)
    : merged(name.starts_with(kPeftPrefix) ? name.substr(kPeftPrefix.size()) : name) {
    static const RE2 kLinear(R"((.+)\.lora_([AB])(?:\.([^.]+))?\.(weight|bias))");
    static const RE2 kEmbedding(R"((.+)\.lora_embedding_([AB])(?:\.([^.]+))?)");
    static const RE2 kMagnitude(R"((.+)\.lora_magnitude_vector(?:\.([^.]+))?(?:\.weight)?)");
    static const RE2 kReplacement(R"((.+)\.modules_to_save\.([^.]+)\.(.+))");
    static const RE2 kWrapped(R"((.+)\.(base_layer|original_module)\.(.+))");

    const std::string live = merged;
    std::string inAdapter = live;
    std::string kind;
    std::string rest;
    if (RE2::FullMatch(live, kLinear, &module, &kind, &adapter, &rest)) {
        role = rest == "bias" ? Role::Other : kind == "A" ? Role::A : Role::B;
        inAdapter = module + ".lora_" + kind + "." + rest;
    } else if (RE2::FullMatch(live, kEmbedding, &module, &kind, &adapter)) {
        role = kind == "A" ? Role::A : Role::B;
        isEmbedding = true;
        inAdapter = module + ".lora_embedding_" + kind;
    } else if (RE2::FullMatch(live, kMagnitude, &module, &adapter)) {
        role = Role::Magnitude;
        inAdapter = module + ".lora_magnitude_vector";
    } else if (RE2::FullMatch(live, kReplacement, &module, &adapter, &rest)) {
        role = Role::Replacement;
        merged = inAdapter = module + "." + rest;
    } else if (RE2::FullMatch(live, kWrapped, &module, &kind, &rest)) {
        role = kind == "base_layer" ? Role::BaseLayer : Role::Replaced;
        merged = module + "." + rest;
    } else if (live.find(".lora_") != std::string::npos ||
               live.find(".trainable_tokens_") != std::string::npos) {
        role = Role::Other;
    }
    if (isAdapterPart() && !module.empty()) merged = module + ".weight";
    saved = std::string(kPeftPrefix) + inAdapter;
}

bool hasLora(const Checkpoint& checkpoint) {
    return std::ranges::any_of(checkpoint.tensors, [](const Tensor& tensor) {
        return tensor.name.find(".lora_") != std::string::npos &&
               LoraName(tensor.name).role == LoraName::Role::A;
    });
}

}  // namespace lens
