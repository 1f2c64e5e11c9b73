#include "core/formats/weight_names.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace lens {

bool isEntryFile(std::string_view name) {
    return std::ranges::count(kEntryFiles, name) > 0;
}

bool hasWeightsExtension(std::string_view name) {
    return name.ends_with(".safetensors") || name.ends_with(".bin") || name.ends_with(".pt") ||
           name.ends_with(".pth");
}

bool isTrainingStateName(std::string_view name) {
    static const RE2 kName(
        R"((training_args|optimizer|scheduler|scaler|sampler|dl_state_dict|rng_state)(_\d+)?\.(bin|pth?))");
    return RE2::FullMatch(name, kName);
}

bool isDiffusersWeightsName(std::string_view name) {
    static const RE2 kName(R"(diffusion_pytorch_model(\.\w+)?(-\d{5,}-of-\d{5,})?(\.\w+)?)"
                           R"(\.(safetensors|bin)(\.index(\.\w+)?\.json)?)");
    return RE2::FullMatch(name, kName);
}

bool isVariantName(std::string_view name) {
    static const RE2 kName(
        R"((pytorch_)?model\.(\w+\.(safetensors|bin)|(safetensors|bin)\.index\.\w+\.json))");
    return RE2::FullMatch(name, kName);
}

std::string shardName(std::string_view wholeName, size_t number, size_t count) {
    const size_t dot = wholeName.rfind('.');
    return fmt::format("{}-{:05}-of-{:05}{}", wholeName.substr(0, dot), number, count, wholeName.substr(dot));
}

std::optional<std::string> wholeNameOfShard(std::string_view name) {
    static const RE2 kShard(R"((.+)-\d{5,}-of-\d{5,}(\.\w+))");
    std::string stem;
    std::string extension;
    if (!RE2::FullMatch(std::string(name), kShard, &stem, &extension)) return std::nullopt;
    return stem + extension;
}

std::optional<std::string> indexOfShard(std::string_view name) {
    const std::optional<std::string> whole = wholeNameOfShard(name);
    if (!whole || !(name.ends_with(".safetensors") || name.ends_with(".bin"))) return std::nullopt;
    return *whole + std::string(kIndexSuffix);
}

bool isIndexName(std::string_view name) {
    static const RE2 kIndex(R"(\.index(\.\w+)?\.json$)");
    return RE2::PartialMatch(name, kIndex);
}

}  // namespace lens
