#include "core/transform/lora.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/model/derived.h"
#include "core/model/nodes.h"
#include "core/model/value_reader.h"
#include "core/numeric/arithmetic.h"
#include "core/transform/lora_names.h"

namespace lens {
namespace {

struct LoraItem {
    const Item* item;
    LoraName name;
};

struct Factors {
    SourcePtr a;  // rank x inputs
    SourcePtr b;  // outputs x rank
    bool isEmbedding = false;
};

std::vector<LoraItem> parseLoraNames(const StateDict& live) {
    std::vector<LoraItem> parsed;
    std::set<std::string> adapters;
    for (const Item& item : live) {
        parsed.push_back({&item, LoraName(item.name)});
        if (!parsed.back().name.adapter.empty()) adapters.insert(parsed.back().name.adapter);
    }
    if (adapters.size() > 1) {
        throw Error(
            "The checkpoint holds several adapters ({}), and one config cannot describe them all. Export it "
            "without --lora, and choose one in PEFT.",
            listNames({adapters.begin(), adapters.end()}));
    }
    return parsed;
}

std::map<std::string, Factors> factorsByModule(const std::vector<LoraItem>& parsed,
                                               const LoraConfig& config) {
    std::map<std::string, Factors> modules;
    for (const auto& [item, name] : parsed) {
        if (name.role != LoraName::Role::A && name.role != LoraName::Role::B) continue;
        Factors& factors = modules[name.module];
        (name.role == LoraName::Role::A ? factors.a : factors.b) = item->source;
        factors.isEmbedding = name.isEmbedding;
    }
    for (const auto& [module, factors] : modules) {
        if (!factors.a || !factors.b || factors.a->shape().empty()) {
            throw Error("{} has only one of its two LoRA matrices; the other was frozen and not saved. Save "
                        "with frozen parameters.",
                        module);
        }
        config.requireRank(module, factors.a->shape()[0]);
    }
    return modules;
}

void refuseUnmergeable(const std::vector<LoraItem>& parsed, const LoraConfig& config, bool hasBase) {
    const auto refuse = [](std::string_view what) {
        throw Error("{} cannot be merged here. Export it with --lora adapter, and merge in PEFT.", what);
    };
    for (const auto& [item, name] : parsed) {
        if (name.role == LoraName::Role::Magnitude) refuse(fmt::format("A DoRA adapter ({})", item->name));
        if (name.role == LoraName::Role::Other) refuse(fmt::format("A LoRA variant with {}", item->name));
    }
    if (config.isSet("use_dora")) refuse("A DoRA adapter");
    if (config.isSet("use_qalora")) refuse("A QALoRA adapter");
    for (const std::string_view key :
         {"layer_replication", "target_parameters", "alora_invocation_tokens", "arrow_config"}) {
        if (!member(config.json(), key).empty()) refuse(fmt::format("An adapter with {}", key));
    }
    const Json& init = member(config.json(), "init_lora_weights");
    const Patterns changesTheBase({"pissa", "olora", "corda", "loftq", "lora_ga"});
    if (hasBase && init.is_string() && changesTheBase.matches(lowerCase(init.get<std::string>()))) {
        refuse(fmt::format("An adapter that changed its base when it was initialised ({}), with --base,",
                           init.get<std::string>()));
    }
}

/// `weight + scale * (B @ A)`, with the product transposed for embeddings and Conv1D layers.
SourcePtr withProductAdded(const SourcePtr& weight, const Factors& factors, bool transposed, float scale) {
    return computed(
        DType::F32, weight->shape(), {weight, factors.a, factors.b}, [=](Range range, std::byte* out) {
            const int64_t width = weight->shape()[1];

            const Range rows{range.first / width, (range.end() - 1) / width - range.first / width + 1};
            const SourcePtr left = transposed ? slice(factors.a, 1, rows) : slice(factors.b, 0, rows);
            const SourcePtr& right = transposed ? factors.b : factors.a;

            thread_local std::array<ValueReader, 3> readers;
            thread_local std::vector<float> sum;
            const auto matrixOf = [transposed](const SourcePtr& source, ValueReader& reader) {
                const MatrixView view{reader.values<float>(*source, source->whole()).data(),
                                      source->shape()[0], source->shape()[1], source->shape()[1]};
                return transposed ? view.transposed() : view;
            };
            const auto base = readers[2].values<float>(*weight, {rows.first * width, rows.count * width});
            sum.assign(base.begin(), base.end());
            arithmetic().addProduct(sum, matrixOf(left, readers[0]), matrixOf(right, readers[1]), scale);
            std::copy_n(sum.begin() + (range.first - rows.first * width), range.count,
                        reinterpret_cast<float*>(out));
        });
}

SourcePtr mergeModule(const std::string& module, const Item& weight, const Factors& factors,
                      const LoraConfig& config) {
    const Shape& shape = weight.source->shape();
    if (weight.origin->quantized || !isFloating(weight.source->dtype()) ||
        sizeOf(weight.source->dtype()) < 2) {
        throw Error("The base weight of {} is quantized, so nothing can be added to it. Supply the "
                    "unquantized model with --base.",
                    module);
    }
    const Shape& a = factors.a->shape();
    const Shape& b = factors.b->shape();
    if (a.size() != 2 || b.size() != 2 || a[0] != b[1]) {
        throw Error("The adapter of {} is not a pair of matrices ({} and {}), and cannot be merged here. "
                    "Export it with "
                    "--lora adapter, and merge in PEFT.",
                    module, formatShape(a), formatShape(b));
    }
    // PEFT corrects a wrong fan_in_fan_out for each layer, so the flag decides only where the shapes cannot.
    const bool transposed =
        factors.isEmbedding || (a[1] == b[0] ? config.isSet("fan_in_fan_out") : shape == Shape{a[1], b[0]});
    if (const Shape product = transposed ? Shape{a[1], b[0]} : Shape{b[0], a[1]}; shape != product) {
        throw Error("The adapter of {} has the shape {}, but the base's weight has {}. Supply the base that "
                    "it was trained on with --base.",
                    module, formatShape(product), formatShape(shape));
    }
    return withProductAdded(weight.source, factors, transposed, config.scaleOf(module));
}

/// The model that the adapters are added to, under its final names.
class BaseModel {
public:
    BaseModel(const Checkpoint* base, Findings& findings) : base_(base), findings_(findings) {
        if (base == nullptr) return;
        StateDict own = stateDictOf(*base, State::Weights);
        stripWrapperPrefixes(own);
        for (Item& item : own) add(std::move(item));
        for (const Tie& tie : base->ties) {
            const Item* owner = find(tie.owner);
            if (owner != nullptr && base->tensors.find(tie.alias) == nullptr)
                add({tie.alias, owner->source, owner->origin});
        }
    }

    Item* find(const std::string& name) {
        const auto entry = indices_.find(name);
        return entry != indices_.end() ? &items[entry->second] : nullptr;
    }

    void takeFromCheckpoint(const Item& item, const LoraName& name) {
        const Item renamed{name.merged, item.source, item.origin};
        Item* known = find(name.merged);
        const bool isFrozen = item.origin->kind == TensorKind::Frozen ||
                              (name.role == LoraName::Role::BaseLayer && item.origin->group < 0 &&
                               name.merged.ends_with(".weight"));
        if (base_ != nullptr && (item.origin->quantized || (isFrozen && item.source->firstLoss() != nullptr)))
            return;
        if (known == nullptr && base_ != nullptr && isFrozen && isHeadName(name.merged) &&
            isCastTarget(item.source->dtype())) {
            // A base leaves out a tied head, and its config may leave out a tie that is the architecture's
            // default.
            const auto embedding = std::ranges::find_if(items, [&](const Item& other) {
                return isEmbeddingName(other.name) && other.source->shape() == item.source->shape();
            });
            if (embedding != items.end() && sampleOf(*embedding->source, item.source->dtype()) ==
                                                sampleOf(*item.source, item.source->dtype())) {
                return add({name.merged, embedding->source, embedding->origin});
            }
        }
        if (known == nullptr && base_ != nullptr && isFrozen && !item.origin->isAlias()) {
            throw Error("The base, {}, has no {}. Supply the model that the adapter was trained on.",
                        base_->location.path.string(), name.merged);
        }
        if (known == nullptr) return add(renamed);
        if (known->source->shape() != item.source->shape()) {
            const std::string fault =
                fmt::format("{} has the shape {} in the checkpoint, and {} in the base.", name.merged,
                            formatShape(item.source->shape()), formatShape(known->source->shape()));
            if (name.role != LoraName::Role::Replacement)
                throw Error("{} Supply the model that the adapter was trained on.", fault);
            findings_.push_back({Severity::Warning,
                                 "resized",
                                 fault + " The trained one is kept; make sure that config.json fits it.",
                                 {},
                                 {name.merged}});
        }
        if (!isFrozen) *known = renamed;
    }

    StateDict items;

private:
    void add(Item item) {
        indices_.emplace(item.name, items.size());
        items.push_back(std::move(item));
    }

    const Checkpoint* base_;
    Findings& findings_;
    std::unordered_map<std::string, size_t> indices_;
};

}  // namespace

StateDict extractAdapter(const StateDict& live, const LoraConfig& config) {
    const std::vector<LoraItem> parsed = parseLoraNames(live);
    factorsByModule(parsed, config);
    const bool isSavedAdapter =
        std::ranges::all_of(parsed, [](const LoraItem& entry) { return entry.name.adapter.empty(); });
    const Json& bias = member(config.json(), "bias");
    StateDict adapter;
    for (const auto& [item, name] : parsed) {
        if (name.role == LoraName::Role::Other && name.module.empty()) {
            throw Error("{} belongs to a LoRA variant that is not supported. Export without --lora, and save "
                        "the adapter in PEFT.",
                        item->name);
        }
        const bool isSavedBias =
            item->name.ends_with(".bias") &&
            (bias == "all" || (bias == "lora_only" && name.role == LoraName::Role::BaseLayer));
        const bool wasTrained = item->origin->group >= 0 && item->origin->kind == TensorKind::Parameter;
        if (name.role == LoraName::Role::Replaced) continue;
        if (name.isAdapterPart() || name.role == LoraName::Role::Replacement || isSavedBias || wasTrained ||
            isSavedAdapter) {
            adapter.push_back({name.saved, item->source, item->origin});
        }
    }
    return adapter;
}

MergedModel mergeAdapter(const StateDict& live, const LoraConfig& config, const Checkpoint* base) {
    const std::vector<LoraItem> parsed = parseLoraNames(live);
    refuseUnmergeable(parsed, config, base != nullptr);
    MergedModel merged;
    BaseModel model(base, merged.findings);
    for (const auto& [item, name] : parsed) {
        if (!name.isAdapterPart() && name.role != LoraName::Role::Replaced)
            model.takeFromCheckpoint(*item, name);
    }

    for (const auto& [module, factors] : factorsByModule(parsed, config)) {
        Item* weight = model.find(module + ".weight");
        if (weight == nullptr && base == nullptr) {
            throw Error("The checkpoint has an adapter for {}, but not its frozen weight. Supply the base "
                        "model with --base.",
                        module);
        }
        if (weight == nullptr) {
            throw Error("The base, {}, has no {}.weight. Supply the model that the adapter was trained on.",
                        base->location.path.string(), module);
        }
        weight->source = mergeModule(module, *weight, factors, config);
    }
    merged.items = std::move(model.items);
    return merged;
}

}  // namespace lens
