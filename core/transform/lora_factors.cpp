#include "core/transform/lora_factors.h"

#include <set>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {

std::vector<LoraItem> parseLoraNames(const StateDict& live) {
    std::vector<LoraItem> parsed;
    std::set<std::string> adapters;
    for (const Item& item : live) {
        parsed.push_back({&item, parseLoraName(item.name)});
        if (!parsed.back().name.adapter.empty()) adapters.insert(parsed.back().name.adapter);
    }
    if (adapters.size() > 1) {
        throw Error(Code::BadAdapter,
                    "The checkpoint holds several adapters ({}), and one config cannot describe them all. "
                    "Choose one in PEFT.",
                    listNames({adapters.begin(), adapters.end()}))
            .withRemedy(Remedy::LeaveLoraAlone);
    }
    return parsed;
}

std::map<std::string, LoraFactors> factorsByModule(const std::vector<LoraItem>& parsed,
                                                   const LoraConfig& config) {
    std::map<std::string, LoraFactors> modules;
    for (const auto& [item, name] : parsed) {
        if (name.role != LoraName::Role::A && name.role != LoraName::Role::B) continue;
        LoraFactors& factors = modules[name.module];
        if (name.role == LoraName::Role::A) factors.a = item->source;
        if (name.role == LoraName::Role::B) factors.b = item->source;
        factors.isEmbedding = name.isEmbedding;
        factors.origins.push_back(item->origin);
    }
    for (const auto& [module, factors] : modules) {
        if (!factors.a || !factors.b || factors.a->shape().empty()) {
            throw Error(Code::BadAdapter,
                        "{} has only one of its two LoRA matrices; the other was frozen and not saved. Save "
                        "with frozen parameters.",
                        module);
        }
        config.requireRank(module, factors.a->shape()[0]);
    }
    return modules;
}

}  // namespace lens
