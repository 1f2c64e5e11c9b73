#include "core/transform/lora_derived_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/error.h"
#include "core/formats/model_config.h"
#include "core/transform/lora_factors.h"

namespace lens {
namespace {

using FactorsByWrapper = std::map<std::string, LoraFactors>;

bool hasRole(const std::vector<LoraItem>& run, LoraName::Role role) {
    return std::ranges::any_of(run, [role](const LoraItem& entry) { return entry.name.role == role; });
}

/// Whether the adapter sits on a bare parameter, such as fused experts, and not on a layer.
bool wrapsAParameter(const LoraName& name) {
    if (name.role == LoraName::Role::BaseLayer) return name.merged.ends_with("_proj");
    return name.isFactor() && (name.wrapper != name.module || leafOf(name.module) == "experts");
}

void refuseUnderivable(const std::vector<LoraItem>& run) {
    for (const auto& [item, name, training] : run) {
        const bool isTokens = name.role == LoraName::Role::Tokens;
        if (!isTokens && !wrapsAParameter(name)) continue;
        throw Error(Code::BadAdapter,
                    "There is no {}, and only it says which {} of {} were trained. Copy the one that PEFT "
                    "saved for this run beside the checkpoint.",
                    kAdapterConfigFile, isTokens ? "tokens" : "parameters", name.module)
            .withRemedy(Remedy::LeaveLoraAlone);
    }
}

int64_t commonestRank(const FactorsByWrapper& factors) {
    std::map<int64_t, int> counts;
    for (const auto& [module, pair] : factors) ++counts[pair.rank()];
    return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

Json rankPatternOf(const FactorsByWrapper& factors, int64_t usual) {
    Json pattern = Json::object();
    for (const auto& [module, pair] : factors) {
        if (pair.rank() == usual) continue;
        const std::string ending = '.' + module;
        const bool endsAnother =
            std::ranges::any_of(factors, [&](const auto& other) { return other.first.ends_with(ending); });
        pattern[endsAnother ? '^' + module : module] = pair.rank();
    }
    return pattern;
}

/// A bias that was trained together with its weight belongs to another module, such as a projector.
std::string_view biasModeOf(const std::vector<LoraItem>& run) {
    std::set<std::string> trained;
    for (const LoraItem& entry : run) {
        if (entry.training == LoraItem::Training::Trained && !entry.name.isAdapterPart())
            trained.insert(entry.name.merged);
    }
    std::string_view mode = "none";
    for (const auto& [item, name, training] : run) {
        if (!name.merged.ends_with(".bias") || !trained.contains(name.merged)) continue;
        if (trained.contains(parentOf(name.merged) + ".weight")) continue;
        if (name.role == LoraName::Role::Plain) return "all";
        if (name.role == LoraName::Role::BaseLayer) mode = "lora_only";
    }
    return mode;
}

/// A saved adapter has them under plain names, beside embeddings that it may only carry along.
std::set<std::string> replacedModulesOf(const std::vector<LoraItem>& run) {
    const bool isSaved = isSavedAdapter(run);
    std::set<std::string> modules;
    for (const auto& [item, name, training] : run) {
        if (name.role == LoraName::Role::Replacement) modules.insert(name.module);
        if (isSaved && name.role == LoraName::Role::Plain && name.merged.ends_with(".weight"))
            modules.insert(parentOf(name.merged));
    }
    return modules;
}

}  // namespace

void requireDerivableConfig(const StateDict& live) {
    const std::vector<LoraItem> run = parseLoraNames(live);
    refuseUnderivable(run);
    factorsByWrapper(run);
}

LoraConfig deriveLoraConfig(const StateDict& live, double alpha) {
    const std::vector<LoraItem> run = parseLoraNames(live);
    refuseUnderivable(run);
    const FactorsByWrapper factors = factorsByWrapper(run);
    const int64_t rank = commonestRank(factors);
    const std::set<std::string> replaced = replacedModulesOf(run);

    // Full names, as a run without its frozen weights does not show which other modules a short one would
    // hit.
    Json targets = Json::array();
    for (const auto& [module, pair] : factors) targets.push_back(module);
    const bool isWhole = alpha == std::floor(alpha) && alpha < 1e9;
    Json config{{"peft_type", "LORA"},
                {"r", rank},
                {"lora_alpha", isWhole ? Json(static_cast<int64_t>(alpha)) : Json(alpha)},
                {"rank_pattern", rankPatternOf(factors, rank)},
                {"target_modules", std::move(targets)},
                {"modules_to_save", replaced.empty() ? Json() : Json(replaced)},
                {"bias", biasModeOf(run)},
                {"use_dora", hasRole(run, LoraName::Role::Magnitude)}};
    if (hasRole(run, LoraName::Role::Bias)) config["lora_bias"] = true;
    return LoraConfig::derived(std::move(config));
}

Finding noteOnDerivedConfig(const LoraConfig& config) {
    return {
        Code::DerivedLoraConfig,
        fmt::format("The run has no {}. Its rank ({}) and targets follow from the tensors; every layer is "
                    "taken to scale by {} / rank, so not as rsLoRA does.",
                    kAdapterConfigFile, member(config.json(), "r").dump(),
                    member(config.json(), "lora_alpha").dump())};
}

}  // namespace lens
