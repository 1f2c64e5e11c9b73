#include <fmt/format.h>

#include <algorithm>

#include "core/formats/model_config.h"
#include "core/transform/lora.h"
#include "core/transform/lora_derived_config.h"
#include "core/transform/lora_unrecorded.h"
#include "core/transform/lora_vocabulary.h"

namespace lens {
namespace {

bool isSavedBias(const LoraName& name, const LoraConfig& config) {
    const Json& bias = member(config.json(), "bias");
    return name.merged.ends_with(".bias") && name.role != LoraName::Role::Replaced &&
           (bias == "all" || (bias == "lora_only" && name.role == LoraName::Role::BaseLayer));
}

/// What the names of PEFT's model start with, in a checkpoint where it may lie inside a wrapper.
std::string prefixOfPeftModel(const StateDict& items) {
    for (const Item& item : items) {
        const std::string& name = item.origin->name;
        const size_t start = name.find(kPeftPrefix);
        if (start != std::string::npos && parseLoraName(name).isFactor())
            return name.substr(0, start + kPeftPrefix.size());
    }
    return {};
}

/// The name under which PEFT saves a frozen embedding or head. Empty if it is replaced by a trained one.
std::string savedNameOfFrozen(const std::string& merged, const std::vector<LoraItem>& run) {
    const std::string module = parentOf(merged);
    std::string holder = module;
    for (const auto& [item, name, training] : run) {
        if (name.role == LoraName::Role::Replacement && name.merged == merged) return {};
        if (name.isAdapterPart() && name.module == module && name.wrapper.size() >= holder.size())
            holder = name.wrapper + ".base_layer";
    }
    return fmt::format("{}{}.{}", kPeftPrefix, holder, leafOf(merged));
}

/// The frozen embeddings and heads that have other tokens than the base's.
StateDict resizedTensorsOf(const std::vector<LoraItem>& run, const LoraConfig& config,
                           const TargetModel& target, Findings& findings) {
    BaseModel model(target, run, config);
    for (const LoraItem& entry : run) {
        const Source* bases = model.inBase(entry.name.merged);
        const bool isEnd = bases != nullptr && model.spansVocabulary(entry.name.merged, bases->shape());
        if (isEnd && !model.isQuantized(parentOf(entry.name.merged))) model.addFromRun(entry, findings);
    }
    fitVocabulary(model, run, config, target, findings);

    StateDict resized;
    for (const Item& item : model.items()) {
        if (!model.isFromRun(item.name) || item.source->shape() == model.inBase(item.name)->shape()) continue;
        const std::string name = savedNameOfFrozen(item.name, run);
        if (!name.empty()) resized.push_back({name, item.source, item.origin});
    }
    return resized;
}

class AdapterExtractor {
public:
    AdapterExtractor(const StateDict& live, const LoraConfig& config, const TargetModel& target)
        : config_(config), target_(target), run_(readLoraRun(live, config)) {
        requireRanks(factorsByWrapper(run_), config);
        for (const TrainedTokens& tokens : trainedTokensOf(run_, config)) {
            if (tokens.followsInput) repeatedTokens_.insert(tokens.entry);
        }
        StateDict items;
        for (const LoraItem& entry : run_) {
            items.push_back(entry.item);
            if (!entry.name.isFactor() || config.beside.holds(*entry.item.origin)) continue;
            isSavedAdapter_ = entry.name.adapter.empty();
            hasPeftPrefix_ = entry.item.name.starts_with(kPeftPrefix);
        }
        outside_ = trainedOutsideAdapter(items, config, target);
    }

    StateDict extract(Findings& findings) const {
        StateDict adapter;
        std::set<std::string> names;
        const auto add = [&](const std::string& name, const Item& item) {
            if (names.insert(name).second) adapter.push_back({name, item.source, item.origin});
        };
        for (const LoraItem& entry : run_) {
            if (outside_.contains(entry.item.origin)) {
                add(nameBesideAdapter(entry), entry.item);
            } else if (belongsToAdapter(entry)) {
                add(nameInAdapter(entry.name), entry.item);
            }
        }
        if (target_.base) {
            for (const Item& item : resizedTensorsOf(run_, config_, target_, findings)) add(item.name, item);
        } else {
            tellOfFrozenEmbedding(adapter, findings);
        }
        accountForUnrecorded(run_, adapter, config_, target_, findings);
        return adapter;
    }

private:
    bool belongsToAdapter(const LoraItem& entry) const {
        const auto& [item, name, training] = entry;
        if (name.isAdapterPart()) return !repeatedTokens_.contains(&entry);
        if (name.role == LoraName::Role::Replaced || target_.isDiffusers()) return false;
        if (training == LoraItem::Training::Trained || isSavedAdapter_ || isSavedBias(name, config_))
            return true;
        return std::ranges::count(config_.beside.savedByPeft, name.saved) > 0 &&
               item.source->firstLoss() == nullptr;
    }

    std::string nameInAdapter(const LoraName& name) const {
        if (!target_.isDiffusers()) return name.saved;
        return fmt::format("{}.{}", pipelineComponentOf(target_), name.saved.substr(kPeftPrefix.size()));
    }

    /// As the model calls it once the adapter is loaded.
    std::string nameBesideAdapter(const LoraItem& entry) const {
        if (target_.isDiffusers()) return entry.name.saved.substr(kPeftPrefix.size());
        return hasPeftPrefix_ ? entry.item.name : entry.name.saved;
    }

    /// Only a base shows whether a frozen embedding has new rows. PEFT's own file has judged that already.
    void tellOfFrozenEmbedding(const StateDict& adapter, Findings& findings) const {
        const auto embedding = std::ranges::find_if(run_, [](const LoraItem& entry) {
            return isEndName(entry.name.merged) && entry.training == LoraItem::Training::Frozen &&
                   entry.name.role != LoraName::Role::Replaced && entry.item.source->firstLoss() == nullptr;
        });
        if (embedding == run_.end() || config_.beside.namesFactorsAsRun ||
            std::ranges::count(adapter, embedding->item.source, &Item::source) > 0)
            return;
        findings.emplace_back(
            Code::FrozenEmbedding,
            fmt::format(
                "The adapter leaves out the frozen {}. If the run added tokens, supply the base, so that "
                "their rows are found and kept.",
                embedding->name.merged));
    }

    const LoraConfig& config_;
    const TargetModel& target_;
    std::vector<LoraItem> run_;
    std::set<const LoraItem*> repeatedTokens_;
    std::set<const Tensor*> outside_;
    bool isSavedAdapter_ = false;
    bool hasPeftPrefix_ = false;  // which `add_adapter` leaves out
};

}  // namespace

std::set<const Tensor*> trainedOutsideAdapter(const StateDict& items, const LoraConfig& config,
                                              const TargetModel& model) {
    const std::string prefix = prefixOfPeftModel(items);
    const auto peftSaves = [&](const Tensor& tensor, const LoraName& name) {
        if (name.isAdapterPart() || name.role == LoraName::Role::Replaced) return true;
        if (model.isDiffusers() || !tensor.name.starts_with(prefix)) return false;
        return name.role == LoraName::Role::Replacement || isSavedBias(name, config) ||
               isEndName(name.merged);
    };
    std::set<const Tensor*> outside;
    std::set<std::string> modules;
    for (const Item& item : items) {
        const Tensor& tensor = *item.origin;
        const bool wasBeside = config.beside.areTrained && config.beside.holds(tensor);
        if (!wasBeside && (tensor.group < 0 || peftSaves(tensor, parseLoraName(tensor.name)))) continue;
        outside.insert(&tensor);
        modules.insert(parentOf(tensor.name));
    }
    for (const Item& item : items) {
        const Tensor& tensor = *item.origin;
        // A batch norm learns its statistics even while it is frozen.
        const bool isStatistic =
            tensor.name.ends_with(".running_mean") || tensor.name.ends_with(".running_var");
        if (isStatistic ? !config.replaces(tensor.name) || model.isDiffusers()
                        : tensor.kind == TensorKind::Buffer && modules.contains(parentOf(tensor.name)))
            outside.insert(&tensor);
    }
    return outside;
}

std::string pipelineComponentOf(const TargetModel& model) {
    const std::string kind = member(model.config, "_class_name").dump();
    if (kind.find("UNet") != std::string::npos) return "unet";
    if (kind.find("Transformer") != std::string::npos || kind.find("DiT") != std::string::npos)
        return "transformer";
    return model.configFile.parent_path().filename();
}

Transform extractAdapter(const LoraConfig& config, const TargetModel& model) {
    return {"extract the adapter of " + formatJson(config.json()),
            [config, model](const StateDict& live, Findings& findings) {
                if (config.isDerived()) findings.push_back(noteOnDerivedConfig(config));
                return AdapterExtractor(live, config, model).extract(findings);
            }};
}

}  // namespace lens
