#include "core/transform/lora_base.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/base/error.h"
#include "core/formats/model_config.h"
#include "core/layouts/quantized.h"
#include "core/model/derived.h"
#include "core/model/value_reader.h"
#include "core/numeric/cast.h"

namespace lens {
namespace {

bool differOnlyInRows(const Shape& a, const Shape& b) {
    return !a.empty() && a.size() == b.size() && std::equal(a.begin() + 1, a.end(), b.begin() + 1);
}

/// Of some short runs of the elements that both have, how many differ by more than bf16 or fp16 would round.
double shareOfDifferingSamples(const Source& a, const Source& b, int64_t runs) {
    const int64_t count = std::min(a.count(), b.count());
    const int64_t length = std::min<int64_t>(count / runs, 32);
    if (length == 0) return runs > 1 ? shareOfDifferingSamples(a, b, 1) : 0;
    const auto isBeyondRounding = [](float x, float y) {
        return std::abs(x - y) > std::abs(x) / 128 + 1e-7F;
    };
    ValueReader readerOfA;
    ValueReader readerOfB;
    int64_t differing = 0;
    for (int64_t run = 0; run < runs; ++run) {
        const Range range{count / runs * run, length};
        differing += !std::ranges::equal(readerOfA.values<float>(a, range), readerOfB.values<float>(b, range),
                                         std::not_fn(isBeyondRounding));
    }
    return static_cast<double>(differing) / static_cast<double>(runs);
}

bool haveEqualSamples(const Source& a, const Source& b) {
    return a.shape() == b.shape() && isCastTarget(a.dtype()) && b.firstLoss() == nullptr &&
           sampleOf(a, a.dtype()) == sampleOf(b, a.dtype());
}

/// Only a module that was replaced whole, such as a classifier for other labels, may change its shape.
Finding judgeOtherShape(const Item& item, const LoraName& name, const Source& inBase) {
    const std::string fault =
        fmt::format("{} has the shape {} in the checkpoint, and {} in the base.", item.name,
                    formatShape(item.source->shape()), formatShape(inBase.shape()));
    if (name.role != LoraName::Role::Replacement) {
        throw Error(Code::WrongBase, "{} Supply the model that the adapter was trained on.", fault)
            .onTensors({item.name});
    }
    return {Code::Resized,
            fault + " The trained one is kept; make sure that config.json fits it.",
            {},
            {item.name}};
}

[[noreturn]] void throwQuantized(std::string_view layer) {
    throw Error(Code::WrongBase,
                "The base weight of {} is quantized, so nothing that was trained can go into it. Supply the "
                "unquantized model.",
                layer)
        .withRemedy(Remedy::ExtractAdapter);
}

}  // namespace

bool isLogitsBias(const Item& item) {
    return item.name.ends_with("logits_bias") && item.source->shape().size() == 2;
}

BaseModel::BaseModel(const TargetModel& target, const std::vector<LoraItem>& run, const LoraConfig& config)
    : base_(target.base.get()), names_(target, run, config), keepsTies_(config.isSet("ensure_weight_tying")) {
    for (const int64_t size : sizesInConfig(target.config).vocabulary) vocabularies_.insert(size);
    if (base_ == nullptr) return;

    for (Item& item : names_.takeTensors()) {
        baseLayers_.emplace(layerOf(item.name));
        baseSources_.emplace(item.name, item.source);
        namesOfSources_.emplace(item.source.get(), item.name);
        if (isEndName(item.name) && !item.source->shape().empty())
            vocabularies_.insert(item.source->shape()[0]);
        add(std::move(item));
    }
    if (!config.changeToBase()) requireSameWeights(run);
}

bool BaseModel::spansVocabulary(const std::string& name, const Shape& shape) const {
    static const Patterns kOfAnEnd({".*(embed|head|out|decoder|predictions)"});
    static const Patterns kOfSomethingElse({R"(.*(\.\d+\.|pos|norm|patch))"});
    if (shape.empty() || shape.size() > 2) return false;
    if (isEndName(name)) return true;
    return vocabularies_.contains(shape[0]) && kOfAnEnd.matches(name) && !kOfSomethingElse.matches(name);
}

const Source* BaseModel::inBase(const std::string& name) const {
    const auto found = baseSources_.find(name);
    return found != baseSources_.end() ? found->second.get() : nullptr;
}

bool BaseModel::comparesWithBase(const LoraItem& entry) const {
    const auto& [item, name, training] = entry;
    const Source* bases = inBase(name.merged);
    if (training != LoraItem::Training::Frozen || bases == nullptr || name.isAdapterPart()) return false;
    if (item.origin->quantized || isQuantized(std::string(layerOf(name.merged)))) return false;

    const Shape& shape = item.source->shape();
    const bool spansIt = spansVocabulary(items_[indices_.at(name.merged)]);
    if (name.role == LoraName::Role::Replaced && !spansIt) return false;  // it may be new, and random
    return (spansIt ? differOnlyInRows(shape, bases->shape()) : shape == bases->shape()) &&
           isCastTarget(item.source->dtype()) && isCastTarget(bases->dtype()) &&
           item.source->firstLoss() == nullptr && bases->firstLoss() == nullptr;
}

void BaseModel::requireSameWeights(const std::vector<LoraItem>& run) const {
    constexpr size_t kMostTensors = 64;
    std::vector<const LoraItem*> frozen;
    for (const LoraItem& entry : run) {
        if (comparesWithBase(entry)) frozen.push_back(&entry);
    }
    const size_t count = std::min(frozen.size(), kMostTensors);
    for (size_t index = 0; index < count; ++index) {
        const auto& [item, name, training] = *frozen[index * frozen.size() / count];
        // Trainers set the rows of special tokens anew, so there only a majority tells.
        const bool spansIt = spansVocabulary(items_[indices_.at(name.merged)]);
        if (shareOfDifferingSamples(*item.source, *inBase(name.merged), spansIt ? 16 : 3) <=
            (spansIt ? 0.5 : 0))
            continue;
        const fs::path& path = base_->location.path;
        throw Error(
            Code::WrongBase,
            "{} was frozen in the run, but has other values in the base, {}. Supply the model that the "
            "adapter was trained on.",
            name.merged, path.string())
            .inFile(path)
            .onTensors({name.merged});
    }
}

void BaseModel::addFromRun(const LoraItem& entry, Findings& findings) {
    const auto& [live, name, training] = entry;
    if (name.isAdapterPart()) return;
    const bool isFrozen = training == LoraItem::Training::Frozen;
    if (base_ != nullptr) {
        if (live.origin->quantized) return leaveToBase(entry);
        if (isFrozen && live.source->firstLoss() != nullptr) return;
        const std::string layer(layerOf(name.merged));
        if (isQuantized(layer) && !isBiasName(name.merged)) {
            if (!isFrozen) throwQuantized(layer);
            return;
        }
    }
    const Item item{name.merged, live.source, live.origin};
    if (inBase(item.name) != nullptr) return replace(item, entry, findings);
    if (name.role != LoraName::Role::Replaced) addUnknownToBase(item, entry);
}

void BaseModel::replace(const Item& item, const LoraItem& entry, Findings& findings) {
    const SourcePtr& bases = baseSources_.at(item.name);
    const Shape& shape = item.source->shape();
    const bool spansIt =
        spansVocabulary(item.name, bases->shape()) && differOnlyInRows(shape, bases->shape());
    if (entry.name.role == LoraName::Role::Replaced && !spansIt) return;
    if (shape != bases->shape() && !spansIt && !isLogitsBias(item))
        findings.push_back(judgeOtherShape(item, entry.name, *bases));

    if (keepsTies_ && entry.name.role == LoraName::Role::Replacement && isEmbeddingName(item.name)) {
        for (const std::string& name : tiedTo(item.name))
            place({name, item.source, item.origin}, Standing::Frozen);
    }
    if (entry.training == LoraItem::Training::Trained) return place(item, Standing::Trained);
    if (entry.training == LoraItem::Training::Unknown) return placeWithTies(item);

    // A frozen embedding may have new rows anywhere, so it stays unless the base has the same more precisely.
    const bool isRoundedBase =
        sizeOf(item.source->dtype()) < sizeOf(bases->dtype()) && haveEqualSamples(*item.source, *bases);
    if (spansIt && !isRoundedBase) placeWithTies(item);
}

void BaseModel::addUnknownToBase(const Item& item, const LoraItem& entry) {
    if (entry.training != LoraItem::Training::Frozen) {
        if (item.origin->kind != TensorKind::Buffer && names_.mayHide(entry.name))
            names_.throwNotInBase(item.name);
        return place(item, Standing::Trained);
    }
    if (base_ == nullptr || names_.runStandsAlone()) return place(item, Standing::Frozen);

    // A base leaves out a tied head, and its config may leave out a tie that is the architecture's default.
    if (const Item* embedding = embeddingEqualTo(item))
        return place({item.name, embedding->source, embedding->origin}, Standing::Frozen);
    // Any other frozen module may have been added for the run, as a vision tower is to a language model.
    if (entry.name.role == LoraName::Role::BaseLayer && !item.origin->isAlias() && !spansVocabulary(item))
        names_.throwNotInBase(item.name);
    place(item, Standing::Frozen);
}

std::vector<std::string> BaseModel::tiedTo(const std::string& name) const {
    std::vector<std::string> tied;
    const auto [first, last] = namesOfSources_.equal_range(inBase(name));
    for (auto entry = first; entry != last; ++entry) {
        if (entry->second != name) tied.push_back(entry->second);
    }
    return tied;
}

void BaseModel::placeWithTies(Item item) {
    const std::vector<std::string> tied = tiedTo(item.name);
    for (const std::string& name : tied) {  // PEFT saves each name of a tie as a copy
        const auto standing = standings_.find(name);
        const Item& other = *find(name);
        if (standing != standings_.end() && standing->second != Standing::Trained &&
            haveEqualSamples(*item.source, *other.source))
            item = {item.name, other.source, other.origin};
    }
    place(item, Standing::Frozen);
    for (const std::string& name : tied) place({name, item.source, item.origin}, Standing::Tied);
}

void BaseModel::place(const Item& item, Standing standing) {
    Standing& held = standings_.emplace(item.name, standing).first->second;
    if (standing < held) return;
    held = standing;
    if (Item* known = find(item.name)) {
        *known = item;
    } else {
        add(item);
    }
}

void BaseModel::leaveToBase(const LoraItem& entry) const {
    const auto& [item, name, training] = entry;
    if (item.origin->group >= 0) {
        throw Error(Code::CannotMerge,
                    "The run trained {}, which belongs to its own quantized weights and fits no other base. "
                    "Merge it in PEFT.",
                    name.merged);
    }
    if (holdsCodes(*item.origin) && !baseLayers_.contains(std::string(layerOf(name.merged))))
        names_.throwNotInBase(name.merged);
}

const Item* BaseModel::embeddingEqualTo(const Item& head) const {
    if (!spansVocabulary(head)) return nullptr;
    const auto found = std::ranges::find_if(items_, [&](const Item& item) {
        const auto standing = standings_.find(item.name);
        const bool isTrained = standing != standings_.end() && standing->second == Standing::Trained;
        return !isTrained && item.source->shape() == head.source->shape() && spansVocabulary(item) &&
               haveEqualSamples(*head.source, *item.source);
    });
    return found != items_.end() ? &*found : nullptr;
}

Item& BaseModel::adaptable(const std::string& name) {
    const std::string layer = parentOf(name);
    if (isQuantized(layer)) throwQuantized(layer);
    if (Item* weight = find(name)) {
        if (!isWideFloat(weight->source->dtype())) throwQuantized(layer);
        return *weight;
    }
    if (find(layer + ".in_proj_weight") != nullptr) {
        throw Error(Code::CannotMerge,
                    "An adapter on torch's MultiheadAttention ({}) cannot be merged here. Merge it in PEFT.",
                    layer);
    }
    if (base_ != nullptr) names_.throwNotInBase(name);
    throw Error(Code::WrongBase,
                "The checkpoint has an adapter for {}, but not its frozen weight. Supply the base model.",
                layer);
}

StateDict BaseModel::finish(const Architecture* architecture) {
    StateDict finished;
    for (Item& item : items_) {
        const auto standing = standings_.find(item.name);
        const bool isOnlyTied = standing != standings_.end() && standing->second == Standing::Tied;
        item.name = names_.exportedName(item.name);
        // The base's tied head is no part of a classifier that was made from it.
        if (!isOnlyTied || architecture == nullptr || architecture->hasPlaceFor(item.name))
            finished.push_back(std::move(item));
    }
    return finished;
}

Item* BaseModel::find(const std::string& name) {
    const auto entry = indices_.find(name);
    return entry != indices_.end() ? &items_[entry->second] : nullptr;
}

void BaseModel::add(Item item) {
    if (holdsCodes(*item.origin)) quantizedLayers_.emplace(layerOf(item.name));
    indices_.emplace(item.name, items_.size());
    items_.push_back(std::move(item));
}

}  // namespace lens
