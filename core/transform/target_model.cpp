#include "core/transform/target_model.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/formats/model_config.h"
#include "core/transform/names.h"
#include "core/transform/publish.h"

namespace lens {
namespace {

/// transformers loads a bare model's file into a class with a head, and the reverse. The files of the
/// earliest models also call a norm's weight gamma and its bias beta.
std::string asLoadedInto(const Architecture& architecture, const std::string& basesPrefix, std::string name) {
    name = replaceAll(replaceAll(name, "LayerNorm.gamma", "LayerNorm.weight"), "LayerNorm.beta",
                      "LayerNorm.bias");
    if (architecture.hasPlaceFor(name)) return name;
    const bool isInBareModel = !basesPrefix.empty() && name.starts_with(basesPrefix + '.');
    std::string bare = isInBareModel ? name.substr(basesPrefix.size() + 1) : name;
    if (std::string longer = architecture.prefix + '.' + bare; architecture.hasPlaceFor(longer))
        return longer;
    return architecture.hasPlaceFor(bare) ? bare : name;
}

/// The base alone may not show its ties: it may have no config, or be the file of a bare model.
void addRestoredAliases(StateDict& items, const Architecture& architecture, const Json& config) {
    for (const auto& [alias, ownerName] : architecture.ties) {
        const Item* owner = findByLiveName(items, architecture, ownerName);
        if (owner != nullptr && restoresAlias(config, architecture, alias) &&
            findByLiveName(items, architecture, alias) == nullptr)
            items.push_back({alias, owner->source, owner->origin});
    }
}

/// diffusers renames the attention of its earliest models as it loads them.
std::string asDiffusersLoads(std::string name) {
    static const RE2 kOlder(R"((.*attentions\.\d+\.)(query|key|value|proj_attn)(\.\w+))");
    std::string block;
    std::string layer;
    std::string rest;
    if (!RE2::FullMatch(name, kOlder, &block, &layer, &rest)) return name;
    return block + (layer == "proj_attn" ? "to_out.0" : "to_" + layer.substr(0, 1)) + rest;
}

StateDict tensorsOfBase(const TargetModel& model) {
    Draft draft{.items = weightsWithDroppedTies(*model.base)};
    draft.apply(stripWrappers());
    if (model.isDiffusers()) {
        for (Item& item : draft.items) item.name = asDiffusersLoads(std::move(item.name));
    }
    if (!model.architecture) return std::move(draft.items);

    const ArchitecturePtr bases = architectureNamedIn(configOf(*model.base));
    if (!model.architecture->isOpaque) {
        for (Item& item : draft.items)
            item.name = asLoadedInto(*model.architecture, bases ? bases->prefix : "", item.name);
    }
    addRestoredAliases(draft.items, *model.architecture, model.config);
    return std::move(draft.items);
}

/// Of "model.layers.0.norm.weight", "model.layers"; of "blocks.0.weight", "blocks".
std::string outerModuleIn(const std::string& name) {
    const size_t first = name.find('.');
    const size_t second = first == std::string::npos ? first : name.find('.', first + 1);
    const bool isDeeper =
        second != std::string::npos && !parseDigits(name.substr(first + 1, second - first - 1));
    return name.substr(0, isDeeper ? second : first);
}

}  // namespace

StateDict TargetModel::baseSpelledLike(const ShapesByName& run) const {
    if (!architecture) return tensorsOfBase(*this);
    return spelledLike(tensorsOfBase(*this), run, *architecture, config);
}

StateDict TargetModel::basePublished() const {
    return architecture ? allPublished(tensorsOfBase(*this), *architecture, config) : tensorsOfBase(*this);
}

ArchitecturePtr TargetModel::architectureOrBases() const {
    if (architecture || !base) return architecture;
    Architecture bases{.name = "the base model", .ignored = ignoredByEveryLoader()};
    std::set<std::string> modules;
    for (const Item& item : tensorsOfBase(*this)) {
        modules.insert(outerModuleIn(item.name));
        if (isHeadName(item.name)) bases.head = item.name;
        if (!isEmbeddingName(item.name) || !bases.embedding.empty() || item.source->shape().size() != 2)
            continue;
        bases.embedding = item.name;
        if (sizeAt(configOf(*base), "vocab_size") == item.source->shape()[0])
            bases.vocabularyKey = "vocab_size";
    }
    bases.required.assign(modules.begin(), modules.end());
    return std::make_shared<Architecture>(std::move(bases));
}

StateDict weightsWithDroppedTies(const Checkpoint& checkpoint) {
    StateDict items = draftOf(checkpoint, State::Weights).items;
    for (const auto& [alias, ownerName] : checkpoint.ownersOfDropped) {
        if (const Tensor* owner = checkpoint.tensors.find(ownerName))
            items.push_back({alias, owner->states[State::Weights], owner});
    }
    return items;
}

Json configOf(const Checkpoint& checkpoint) {
    const bool isUsable = checkpoint.hasModelConfig && !holds(checkpoint.findings, Code::BadConfig);
    return isUsable ? readJsonFile(findSideFile(checkpoint.location, kConfigFile)) : Json();
}

bool isNamedLikeDiffusers(const Checkpoint& checkpoint) {
    static const RE2 kAttention(
        R"(^([A-Za-z_]\w*\.)*(mid_block|(down_|up_|transformer_)?blocks)\..*\.to_[qkv]\.)");
    return std::ranges::any_of(
        checkpoint.tensors, [](const Tensor& tensor) { return RE2::PartialMatch(tensor.name, kAttention); });
}

const Item* findByLiveName(const StateDict& items, const Architecture& architecture,
                           const std::string& name) {
    const std::string published = architecture.spelling.firstPublished(name);
    const auto found = std::ranges::find_if(
        items, [&](const Item& item) { return item.name == name || item.name == published; });
    return found != items.end() ? &*found : nullptr;
}

Outline outlineOf(const StateDict& items) {
    Outline outline;
    for (const Item& item : items) outline.add(item.name);
    return outline;
}

}  // namespace lens
