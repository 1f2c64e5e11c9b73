#include "core/transform/lora_factors.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"

namespace lens {
namespace {

/// A plain file does not say what was frozen, but PEFT never trains the weight that it wraps.
LoraItem::Training trainingOf(const Tensor& tensor, const LoraName& name) {
    using enum LoraName::Role;
    if (name.role == Replaced) return LoraItem::Training::Frozen;
    if (tensor.group >= 0 || name.role == Replacement) return LoraItem::Training::Trained;
    const bool isWrappedWeight = name.role == BaseLayer && !name.merged.ends_with("bias");
    return tensor.kind == TensorKind::Frozen || isWrappedWeight ? LoraItem::Training::Frozen
                                                                : LoraItem::Training::Unknown;
}

/// A saved adapter has its `modules_to_save` under plain names.
void markReplacements(std::vector<LoraItem>& run, const LoraConfig& config) {
    for (auto& [item, name, training] : run) {
        if (name.role != LoraName::Role::Plain || !config.replaces(name.merged)) continue;
        name.role = LoraName::Role::Replacement;
        training = LoraItem::Training::Trained;
    }
}

void addFromBeside(std::vector<LoraItem>& run, const LoraConfig& config) {
    std::set<std::string> names;
    for (const LoraItem& entry : run) {
        if (entry.item.source->firstLoss() == nullptr) names.insert(entry.name.saved);
    }
    for (const Tensor& tensor : config.beside.tensors->tensors) {
        LoraName name = parseLoraName(tensor.name);
        if (!config.beside.maySupply(name) || tensor.weights().count() == 0 || names.contains(name.saved))
            continue;
        const auto training =
            config.beside.areTrained ? LoraItem::Training::Trained : LoraItem::Training::Frozen;
        run.push_back({{tensor.name, tensor.states[State::Weights], &tensor}, std::move(name), training});
    }
}

bool isInputEmbedding(const LoraItem& entry) {
    const std::string& weight = entry.name.merged;
    return !entry.item.origin->isAlias() && !isHeadName(weight) &&
           (isEmbeddingName(weight) || leafOf(entry.name.module).find("embed") != std::string::npos);
}

}  // namespace

std::vector<LoraItem> parseLoraNames(const StateDict& live) {
    std::vector<LoraItem> parsed;
    std::set<std::string> adapters;
    for (const Item& item : live) {
        const LoraName name = parseLoraName(item.name);
        if (name.role == LoraName::Role::Unknown) {
            throw Error(Code::BadAdapter,
                        "{} belongs to a LoRA variant that is not supported. Save or merge it in PEFT.",
                        item.name)
                .withRemedy(Remedy::LeaveLoraAlone);
        }
        if (!name.adapter.empty()) adapters.insert(name.adapter);
        parsed.push_back({item, name, trainingOf(*item.origin, name)});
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

bool isSavedAdapter(const std::vector<LoraItem>& run) {
    return std::ranges::all_of(run, [](const LoraItem& entry) { return entry.name.adapter.empty(); });
}

std::vector<LoraItem> readLoraRun(const StateDict& live, const LoraConfig& config) {
    std::vector<LoraItem> run = parseLoraNames(live);
    if (isSavedAdapter(run)) markReplacements(run, config);
    if (config.beside.tensors) addFromBeside(run, config);
    std::erase_if(run, [](const LoraItem& entry) { return entry.name.role == LoraName::Role::Repeat; });
    return run;
}

std::map<std::string, LoraFactors> factorsByWrapper(const std::vector<LoraItem>& run) {
    std::map<std::string, LoraFactors> wrappers;
    for (const auto& [item, name, training] : run) {
        if (!name.isFactor()) continue;
        LoraFactors& factors = wrappers[name.wrapper];
        factors.module = name.module;
        (name.role == LoraName::Role::A ? factors.a : factors.b) = item.source;
        factors.isEmbedding = name.isEmbedding;
        factors.origins.push_back(item.origin);
    }
    for (const auto& [wrapper, factors] : wrappers) {
        if (factors.a && factors.b && !factors.a->shape().empty()) continue;
        throw Error(Code::BadAdapter,
                    "{} has only one of its two LoRA matrices; the other was frozen and not saved. Save "
                    "with frozen parameters.",
                    factors.module);
    }
    return wrappers;
}

void requireRanks(const std::map<std::string, LoraFactors>& factors, const LoraConfig& config) {
    for (const auto& entry : factors) {
        const LoraFactors& pair = entry.second;
        const auto fitsSomeNumberOfExperts = [&](const std::string& parameter) {
            return pair.rank() > 0 &&
                   std::fmod(static_cast<double>(pair.rank()), config.rankOf(parameter)) == 0;
        };
        if (std::ranges::none_of(config.parametersTargetedIn(pair.module), fitsSomeNumberOfExperts))
            config.requireRank(pair.module, pair.rank());
    }
}

std::vector<TrainedTokens> trainedTokensOf(const std::vector<LoraItem>& run, const LoraConfig& config) {
    std::vector<TrainedTokens> all;
    for (const LoraItem& entry : run) {
        if (entry.name.role == LoraName::Role::Tokens) all.push_back({&entry});
    }
    if (all.empty()) return all;
    std::stable_partition(all.begin(), all.end(),
                          [](const TrainedTokens& tokens) { return isInputEmbedding(*tokens.entry); });

    // A plain list is for the input embedding, whatever its name. A dict names its modules.
    const bool isDict = member(config.json(), "trainable_token_indices").is_object();
    all[0].isInput = !isDict || isInputEmbedding(*all[0].entry);
    for (TrainedTokens& tokens : all) {
        const Item& rows = tokens.entry->item;
        const auto own = config.tokensOf(tokens.entry->name.module);
        tokens.followsInput = &tokens != all.data() && (!isDict || !own);
        tokens.indices = own.value_or(all[0].indices);
        if (rows.source->shape().size() == 2 && rows.source->shape()[0] == std::ssize(tokens.indices))
            continue;
        throw Error(
            Code::BadAdapter,
            "{} has the shape {}, but the adapter's config lists {} for it. Supply the config of this run.",
            rows.name, formatShape(rows.source->shape()), plural(std::ssize(tokens.indices), "token"));
    }
    return all;
}

}  // namespace lens
