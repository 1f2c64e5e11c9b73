#include "core/formats/older_config.h"

#include <algorithm>

#include "core/formats/architectures.h"
#include "core/formats/model_config.h"

namespace lens {
namespace {

constexpr const char* kOriginalLength = "original_max_position_embeddings";

/// A few classes of version 4 refuse other keys than these. Version 5 prefers `rope_scaling` too, so only
/// what the config says elsewhere may go. If more is there, it stays: a refusal is better than lost scaling.
Json withOnly(const Json& allowedKeys, Json rope, const Json& config) {
    const auto isAllowed = [&](const std::string& key) {
        return std::find(allowedKeys.begin(), allowedKeys.end(), key) != allowedKeys.end();
    };
    const std::optional<int64_t> length = sizeAt(config, "max_position_embeddings");
    const std::optional<int64_t> original = sizeAt(rope, kOriginalLength);
    const bool isFactorImplied =
        length && original &&
        member(rope, "factor") == static_cast<double>(*length) / static_cast<double>(*original);

    if (rope.contains("rope_type")) rope["type"] = Json(rope["rope_type"]);
    rope.erase("rope_type");
    if (isFactorImplied && !isAllowed("factor")) rope.erase("factor");
    if (!isAllowed(kOriginalLength)) rope.erase(kOriginalLength);
    return rope;
}

Json typeOfRope(const Json& rope) {
    return rope.value("rope_type", rope.value("type", Json("default")));
}

/// What version 4 has in `rope_scaling`: all else that there is to say. Null for plain rotary embeddings.
Json scalingOf(Json rope, const Json& allowedKeys, const Json& config) {
    for (const char* key : {"rope_theta", "partial_rotary_factor"}) rope.erase(key);
    const bool saysOnlyItsType = rope.size() == rope.count("rope_type") + rope.count("type");
    if (typeOfRope(rope) == "default" && saysOnlyItsType) return nullptr;
    return allowedKeys.is_array() ? withOnly(allowedKeys, std::move(rope), config) : rope;
}

void addRopeKeys(Json& config, const Json& olderKeys) {
    // Where each kind of layer has its own, the older keys are of the layers with full attention.
    const bool isByLayer = olderKeys.contains("rope_theta");
    const Json rope = memberAt(config, isByLayer ? "rope_parameters.full_attention" : "rope_parameters");
    if (!member(rope, "rope_theta").is_number()) return;

    for (const char* key : {"rope_theta", "partial_rotary_factor"}) {
        if (rope.contains(key)) config[key] = rope[key];
    }
    if (typeOfRope(rope) == "longrope" && rope.contains(kOriginalLength) && !config.contains(kOriginalLength))
        config[kOriginalLength] = rope[kOriginalLength];
    const Json scaling = scalingOf(rope, member(olderKeys, "rope_scaling"), config);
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
