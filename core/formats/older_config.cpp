#include "core/formats/older_config.h"

#include <algorithm>

#include "core/formats/architectures.h"
#include "core/formats/model_config.h"

namespace lens {
namespace {

/// What version 4 has in `rope_scaling`: all else that there is to say. Null for plain rotary embeddings.
Json scalingOf(Json rope, const Json& allowedKeys) {
    const Json type = rope.value("rope_type", rope.value("type", Json("default")));
    for (const char* key : {"rope_theta", "partial_rotary_factor"}) rope.erase(key);
    const bool saysOnlyItsType = rope.size() == rope.count("rope_type") + rope.count("type");
    if (type == "default" && saysOnlyItsType) return nullptr;
    if (!allowedKeys.is_array()) return rope;

    // Version 5 prefers `rope_scaling` too, so it must lose nothing that the config does not say elsewhere.
    rope["type"] = type;
    Json allowed = Json::object();
    for (const Json& key : allowedKeys) {
        const auto name = key.get<std::string>();
        if (rope.contains(name)) allowed[name] = rope[name];
    }
    for (const char* key : {"rope_type", "original_max_position_embeddings"}) {
        if (!allowed.contains(key)) rope.erase(key);
    }
    return allowed.size() == rope.size() ? allowed : Json();
}

void addRopeKeys(Json& config, const Json& olderKeys) {
    // Where each kind of layer has its own, the older keys are of the layers with full attention.
    const bool isByLayer = olderKeys.contains("rope_theta");
    const Json rope = memberAt(config, isByLayer ? "rope_parameters.full_attention" : "rope_parameters");
    if (!member(rope, "rope_theta").is_number()) return;

    for (const char* key : {"rope_theta", "partial_rotary_factor"}) {
        if (rope.contains(key)) config[key] = rope[key];
    }
    const Json scaling = scalingOf(rope, member(olderKeys, "rope_scaling"));
    if (!scaling.is_null() && member(config, "rope_scaling").is_null()) config["rope_scaling"] = scaling;
}

}  // namespace

void addOlderKeys(Json& config) {
    for (const auto& entry : config.items()) {
        if (entry.key().ends_with("_config") && entry.value().is_object()) addOlderKeys(entry.value());
    }
    const Json& olderKeys = olderKeysOf(typeIn(config));
    addRopeKeys(config, olderKeys);
    for (const auto& entry : olderKeys.items()) {
        if (!entry.value().is_string()) continue;
        Json value = memberAt(config, entry.value().get<std::string>());
        if (!value.is_null()) config[entry.key()] = std::move(value);
    }
}

}  // namespace lens
