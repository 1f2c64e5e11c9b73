#include "core/layouts/torch/completeness.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/text.h"
#include "core/formats/class_choice.h"
#include "core/layouts/stated_sizes.h"
#include "core/layouts/torch/layers.h"
#include "core/values/place.h"

namespace lens::torch {
namespace {

using Names = std::vector<std::string>;

std::string lackInCount(const Json& config, const std::string& key, int64_t count) {
    const int64_t stated = sizeAt(config, key).value_or(0);
    return count > 0 && count < stated ? fmt::format("sets {} to {}, but there are {}", key, stated, count)
                                       : "";
}

/// Nothing if the names are not of that class, but in a wrapper or a trainer's own.
std::optional<std::string> lackInClass(const Architecture& architecture, const Outline& names,
                                       const Json& config) {
    std::set<std::string> modules;
    std::map<std::string, int64_t> layers;  // by the key that counts them
    for (const std::string& name : names.names()) {
        const std::string live = architecture.spelling.live(name).name;
        if (const std::string* module = architecture.outerModuleOf(live)) modules.insert(*module);
        if (const auto layer = architecture.layerOf(live))
            layers[layer->countKey] = std::max(layers[layer->countKey], layer->number + 1);
    }
    if (modules.empty()) return std::nullopt;
    for (const auto& [key, count] : layers) {
        if (std::string lack = lackInCount(config, key, count); !lack.empty()) return lack;
    }
    for (const std::string& module : architecture.required) {
        const bool isTied = architecture.isTiedModule(module) && tiesHead(config, architecture);
        if (!modules.contains(module) && !isTied)
            return fmt::format("describes {}, but there is no {}", architecture.name, module);
    }
    return "";
}

std::string lackOfModules(const Names& names, const Layers& layers, const Json& config) {
    Outline outline;
    for (const std::string& name : names) outline.add(name);
    const ArchitecturePtr architecture = architectureFor(config, outline);
    const auto lack = architecture ? lackInClass(*architecture, outline, config) : std::nullopt;
    return lack.value_or(lackInCount(config, "num_hidden_layers", layers.count()));
}

std::string lackOfExperts(const Layers& layers, const Json& config) {
    for (const char* inner : {"", "text_config."}) {
        for (const char* key : {"num_experts", "num_local_experts", "n_routed_experts"}) {
            if (std::string lack = lackInCount(config, std::string(inner) + key, layers.experts());
                !lack.empty())
                return lack;
        }
    }
    return {};
}

/// A clause about the config; empty if nothing is known to lack.
std::string lackOfNames(const Names& names, const Layers& layers, const Json& config) {
    const auto isOfAdapter = [](const std::string& name) { return name.find("lora_") != std::string::npos; };
    if (config.is_null() || std::ranges::any_of(names, isOfAdapter)) return {};
    if (std::string lack = lackOfModules(names, layers, config); !lack.empty()) return lack;
    if (std::string lack = lackOfExperts(layers, config); !lack.empty()) return lack;

    const Json& kinds = member(config, "layer_types");
    const bool hasOneKind =
        sizeAt(config, "num_hidden_layers") && !hasInnerModels(config) &&
        !sizeAt(config, "num_kv_shared_layers") &&
        std::all_of(kinds.begin(), kinds.end(), [&kinds](const Json& kind) { return kind == kinds.front(); });
    const std::string gap = hasOneKind ? layers.strayGap() : "";
    return gap.empty() ? "" : fmt::format("has one kind of layer, but there is no {}", gap);
}

/// A tensor that is smaller than its peer in another layer, and in fewer boxes; null if there is none.
const Extent* shorterThanItsPeer(const std::vector<Extent>& tensors) {
    std::map<std::pair<std::string, std::string>, std::vector<const Extent*>> byRole;
    for (const Extent& tensor : tensors) {
        const Place place = Place::of(tensor.name);
        if (place.isInLayer()) byRole[{place.stack, place.role}].push_back(&tensor);
    }
    for (const auto& [role, peers] : byRole) {
        const auto [fewest, most] = std::ranges::minmax(peers, {}, &Extent::boxes);
        if (fewest->boxes < most->boxes && elementCount(fewest->shape) < elementCount(most->shape))
            return fewest;
    }
    return nullptr;
}

std::string describeUnseen(const Unseen& unseen) {
    Names gaps;
    for (const fs::path& gap : unseen.gaps) gaps.push_back(gap.filename());
    return fmt::format("{}{}the files from {} on", listNames(gaps), gaps.empty() ? "" : ", or ",
                       unseen.afterLast.filename().string());
}

/// `opening` is the sign of it, up to the start of the conclusion.
void distrustForLack(Reading& reading, const std::string& opening, const Unseen& unseen) {
    const std::string message = fmt::format("{} {} lacks {}; copy them there.", opening,
                                            unseen.afterLast.parent_path().string(), describeUnseen(unseen));
    reading.distrust(
        {Code::MissingRank, message, unseen.gaps.empty() ? unseen.afterLast : unseen.gaps.front()});
}

void distrustByConfig(Reading& reading, const fs::path& configFile, const std::string& lack,
                      const Unseen& unseen) {
    distrustForLack(reading,
                    fmt::format("{} {}. Unless that is another model's config,", configFile.string(), lack),
                    unseen);
}

}  // namespace

void proveShardsComplete(Reading& reading, const std::vector<Extent>& tensors, const fs::path& configFile,
                         const Unseen& unseen) {
    reading.cannotProve("that no shard is missing");
    const Json config = configOrNull(configFile);
    const StatedSizes sizes(config);
    Names names;
    bool endsInLastRank = false;
    for (const Extent& tensor : tensors) {
        if (const std::string lack = sizes.shortfallOf(tensor.name, tensor.shape); !lack.empty())
            return distrustByConfig(reading, configFile, lack, unseen);
        for (const size_t axis : sizes.confirmedAxesOf(tensor.name, tensor.shape))
            endsInLastRank |= !tensor.cornerOfLastRank.empty() && tensor.cornerOfLastRank[axis] > 0;
        names.push_back(tensor.name);
    }
    const Layers layers(names);
    if (const std::string lack = lackOfNames(names, layers, config); !lack.empty())
        return distrustByConfig(reading, configFile, lack, unseen);
    if (const Extent* tensor = shorterThanItsPeer(tensors)) {
        return distrustForLack(
            reading,
            fmt::format("{} is smaller than in other layers, and has fewer pieces. So", tensor->name),
            unseen);
    }
    if (endsInLastRank && unseen.gaps.empty() && layers.areAlike()) return;

    const std::string message = fmt::format(
        "It cannot be proven that no shard is missing: they record neither all names nor shapes, and {}. If "
        "the run wrote {}, tensors are missing here or too small. Check their names and shapes.",
        config.is_null() ? "there is no config.json beside them" : "config.json does not settle it",
        describeUnseen(unseen));
    reading.report({Code::UnprovenShapes, message});
}

void proveNamesComplete(Reading& reading, const TensorTable& model, const fs::path& configFile,
                        const Unseen& unseen) {
    reading.cannotProve("that no last rank is missing which alone held some tensors");
    Names names;
    for (const Tensor& tensor : model) names.push_back(tensor.name);
    const std::string lack = lackOfNames(names, Layers(names), configOrNull(configFile));
    if (!lack.empty()) distrustByConfig(reading, configFile, lack, unseen);
}

}  // namespace lens::torch
