#pragma once

#include <string>

#include "core/model/checkpoint.h"

namespace lens {

constexpr std::string_view kPeftPrefix = "base_model.model.";

/// What PEFT's wrapping makes of a name, whether in a live model or in a saved adapter.
struct LoraName {
    enum class Role { Plain, A, B, Magnitude, BaseLayer, Replacement, Replaced, Other };

    bool isAdapterPart() const {
        return role == Role::A || role == Role::B || role == Role::Magnitude || role == Role::Other;
    }

    Role role = Role::Plain;
    bool isEmbedding = false;
    std::string module;   // without PEFT's prefix; empty for a plain name
    std::string adapter;  // empty in a saved adapter
    std::string saved;    // the name in adapter_model.safetensors
    std::string merged;   // the name in the merged model
};

/// "base_model.model.fc.lora_A.default.weight" is the A of module "fc" in the adapter "default". It is saved
/// as "base_model.model.fc.lora_A.weight", and merges into "fc.weight".
LoraName parseLoraName(const std::string& name);

bool hasLora(const Checkpoint& checkpoint);

}  // namespace lens
