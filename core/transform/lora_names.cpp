#include "core/transform/lora_names.h"

#include <re2/re2.h>

#include <algorithm>

namespace lens {

LoraName parseLoraName(const std::string& name) {
    static const RE2 kLinear(R"((.+)\.lora_([AB])(?:\.([^.]+))?\.(weight|bias))");
    static const RE2 kEmbedding(R"((.+)\.lora_embedding_([AB])(?:\.([^.]+))?)");
    static const RE2 kMagnitude(R"((.+)\.lora_magnitude_vector(?:\.([^.]+))?(?:\.weight)?)");
    static const RE2 kReplacement(R"((.+)\.modules_to_save\.([^.]+)\.(.+))");
    static const RE2 kWrapped(R"((.+)\.(base_layer|original_module)\.(.+))");

    using Role = LoraName::Role;
    const std::string live = name.starts_with(kPeftPrefix) ? name.substr(kPeftPrefix.size()) : name;
    LoraName parsed{.merged = live};
    std::string& module = parsed.module;
    std::string inAdapter = live;
    std::string kind;
    std::string rest;
    if (RE2::FullMatch(live, kLinear, &module, &kind, &parsed.adapter, &rest)) {
        parsed.role = kind == "A" ? Role::A : Role::B;
        if (rest == "bias") parsed.role = Role::Other;
        inAdapter = module + ".lora_" + kind + "." + rest;
    } else if (RE2::FullMatch(live, kEmbedding, &module, &kind, &parsed.adapter)) {
        parsed.role = kind == "A" ? Role::A : Role::B;
        parsed.isEmbedding = true;
        inAdapter = module + ".lora_embedding_" + kind;
    } else if (RE2::FullMatch(live, kMagnitude, &module, &parsed.adapter)) {
        parsed.role = Role::Magnitude;
        inAdapter = module + ".lora_magnitude_vector";
    } else if (RE2::FullMatch(live, kReplacement, &module, &parsed.adapter, &rest)) {
        parsed.role = Role::Replacement;
        parsed.merged = module + "." + rest;
        inAdapter = parsed.merged;
    } else if (RE2::FullMatch(live, kWrapped, &module, &kind, &rest)) {
        parsed.role = kind == "base_layer" ? Role::BaseLayer : Role::Replaced;
        parsed.merged = module + "." + rest;
    } else if (live.find(".lora_") != std::string::npos ||
               live.find(".trainable_tokens_") != std::string::npos) {
        parsed.role = Role::Other;
    }
    if (parsed.isAdapterPart() && !module.empty()) parsed.merged = module + ".weight";
    parsed.saved = std::string(kPeftPrefix) + inAdapter;
    return parsed;
}

bool hasLora(const Checkpoint& checkpoint) {
    return std::ranges::any_of(checkpoint.tensors, [](const Tensor& tensor) {
        return tensor.name.find(".lora_") != std::string::npos &&
               parseLoraName(tensor.name).role == LoraName::Role::A;
    });
}

}  // namespace lens
