#pragma once

#include <string>

#include "core/model/checkpoint.h"

namespace lens {

constexpr std::string_view kPeftPrefix = "base_model.model.";

/// What PEFT's wrapping makes of a name, whether in a live model or in a saved adapter.
struct LoraName {
    enum class Role {
        Plain,
        BaseLayer,    // under an adapter
        Replacement,  // the trained copy of one of `modules_to_save`
        Replaced,     // its original
        Repeat,       // of a tensor that is also there under its proper name
        A,
        B,
        Magnitude,  // DoRA's
        Tokens,     // the rows of `trainable_token_indices`
        Bias,       // of `lora_bias`
        Unknown,    // of another variant of LoRA
    };

    bool isAdapterPart() const { return role >= Role::A; }
    bool isFactor() const { return role == Role::A || role == Role::B; }

    Role role = Role::Plain;
    bool isEmbedding = false;
    std::string module;   // as in the merged model; empty for a plain name
    std::string wrapper;  // the same in PEFT's model, where several wrappers may nest around one module
    std::string adapter;  // empty in a saved adapter
    std::string saved;    // the name in adapter_model.safetensors
    std::string merged;   // the name in the merged model
};

/// "base_model.model.fc.lora_A.default.weight" is the A of module "fc" in the adapter "default". It is saved
/// as "base_model.model.fc.lora_A.weight", and merges into "fc.weight".
LoraName parseLoraName(const std::string& name);

/// Of "a.q_proj.weight", "a.q_proj"; and of that, "a".
std::string parentOf(const std::string& name);
/// Of "a.q_proj", "q_proj".
std::string leafOf(const std::string& name);

/// Whether it is the factor that LoRA starts at zero: B, or for an embedding A.
bool startsAtZeroInLora(const std::string& name);

bool hasLora(const Checkpoint& checkpoint);

}  // namespace lens
