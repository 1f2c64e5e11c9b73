#include <algorithm>

#include "core/base/error.h"
#include "core/transform/lora.h"
#include "core/transform/lora_factors.h"

namespace lens {
namespace {

bool belongsToAdapter(const Item& item, const LoraName& name, const LoraConfig& config) {
    const Json& bias = member(config.json(), "bias");
    const bool savesThisBias =
        bias == "all" || (bias == "lora_only" && name.role == LoraName::Role::BaseLayer);
    const bool wasTrained = item.origin->group >= 0 && item.origin->kind == TensorKind::Parameter;
    return name.isAdapterPart() || name.role == LoraName::Role::Replacement || wasTrained ||
           (item.name.ends_with(".bias") && savesThisBias);
}

StateDict adapterOf(const StateDict& live, const LoraConfig& config) {
    const std::vector<LoraItem> parsed = parseLoraNames(live);
    factorsByModule(parsed, config);  // for its refusals
    const bool isSavedAdapter =
        std::ranges::all_of(parsed, [](const LoraItem& entry) { return entry.name.adapter.empty(); });

    StateDict adapter;
    for (const auto& [item, name] : parsed) {
        if (name.role == LoraName::Role::Other && name.module.empty()) {
            throw Error(Code::BadAdapter,
                        "{} belongs to a LoRA variant that is not supported. Save the adapter in PEFT.",
                        item->name)
                .withRemedy(Remedy::LeaveLoraAlone);
        }
        if (name.role == LoraName::Role::Replaced) continue;
        if (isSavedAdapter || belongsToAdapter(*item, name, config))
            adapter.push_back({name.saved, item->source, item->origin});
    }
    return adapter;
}

}  // namespace

Transform extractAdapter(const LoraConfig& config, const TargetModel& /*model*/) {
    return {"extract the adapter of " + formatJson(config.json()),
            [config](const StateDict& live, Findings& /*findings*/) { return adapterOf(live, config); }};
}

}  // namespace lens
