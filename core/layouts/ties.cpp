#include "core/layouts/ties.h"

#include <algorithm>
#include <unordered_set>

#include "core/formats/model_config.h"

namespace lens {
namespace {

class TieResolver {
public:
    explicit TieResolver(const ModelPart& part)
        : part_(part), isStage3_(part.reading.checkpoint().stage == 3) {
        for (const auto& [alias, owner] : part.model.sharedParams) declaredAliases_.insert(alias);
    }

    void tieSharedStorages() {
        std::map<ViewKey, std::vector<Tensor*>> views;
        std::vector<const std::vector<Tensor*>*> shared;  // in the model's order
        for (const auto& [name, view] : part_.model.module.tensors) {
            Tensor* tensor = part_.table.find(name);
            if (tensor == nullptr || (elementCount(view.shape) == 0 && !isStage3_)) continue;
            auto& names = views[viewKeyOf(view)];
            names.push_back(tensor);
            if (names.size() == 2) shared.push_back(&names);
        }
        for (const std::vector<Tensor*>* names : shared) tieOneStorage(*names);
    }

    void tieDeclared() {
        for (const auto& [aliasName, ownerName] : part_.model.sharedParams) {
            const Tensor* named = part_.table.find(ownerName);
            if (named == nullptr || !named->states[State::Weights]) continue;
            const Tensor owner = named->isAlias() ? *part_.table.find(named->owner) : *named;
            if (owner.name == aliasName) continue;
            Tensor& alias = part_.table[aliasName];
            // DeepSpeed compares data pointers, which empty tensors and overlapping views have in common too.
            const SourcePtr& own = alias.states[State::Weights];
            if (own && (own->shape() != owner.weights().shape() || (own->count() == 0 && hasOwnData(alias))))
                continue;
            if (alias.isAlias() && alias.owner != owner.name) continue;
            record(alias.name, owner.name).inSharedParams = true;
            if (!alias.isAlias() && !hasOwnData(alias) && !owners_.contains(alias.name)) merge(alias, owner);
        }
    }

    std::vector<Tie> takeTies() { return std::move(ties_); }

private:
    bool hasOwnData(const Tensor& tensor) const {
        return isStage3_ ? tensor.states[State::Weights] != nullptr : tensor.group >= 0;
    }

    void tieOneStorage(const std::vector<Tensor*>& names) {
        if (std::ranges::any_of(names,
                                [](const Tensor* tensor) { return tensor->kind == TensorKind::Buffer; })) {
            for (Tensor* tensor : names) tensor->kind = tensor->group < 0 ? TensorKind::Buffer : tensor->kind;
            return;
        }
        const auto holdsData = [&](const Tensor* tensor) { return hasOwnData(*tensor); };
        if (std::ranges::count_if(names, holdsData) > 1) return;
        auto owner = std::ranges::find_if(names, holdsData);
        if (owner == names.end())
            owner = std::ranges::find_if(
                names, [&](const Tensor* tensor) { return !declaredAliases_.contains(tensor->name); });
        if (owner == names.end()) owner = names.begin();
        if (!(*owner)->states[State::Weights]) return;
        for (Tensor* alias : names) {
            if (alias == *owner || alias->isAlias()) continue;
            merge(*alias, **owner);
            record(alias->name, alias->owner).inOneStorage = true;
        }
    }

    void merge(Tensor& alias, const Tensor& owner) {
        const SourcePtr ownCopy = alias.states[State::Module];  // a clone in MoE files, and so evidence
        alias = {.name = alias.name,
                 .kind = owner.kind,
                 .group = owner.group,
                 .states = owner.states,
                 .owner = owner.name};
        if (ownCopy) alias.states[State::Module] = ownCopy;
        owners_.insert(owner.name);
    }

    Tie& record(const std::string& alias, const std::string& owner) {
        const auto [entry, isNew] = tieOfAlias_.emplace(alias, ties_.size());
        if (isNew) ties_.push_back({alias, owner});
        return ties_[entry->second];
    }

    const ModelPart& part_;
    bool isStage3_;
    std::unordered_set<std::string> declaredAliases_;
    std::unordered_set<std::string> owners_;
    std::unordered_map<std::string, size_t> tieOfAlias_;
    std::vector<Tie> ties_;
};

const Tensor* firstNamed(const TensorTable& tensors, bool (*isName)(std::string_view),
                         const Tensor* sameShapeAs) {
    for (const Tensor& tensor : tensors) {
        if (isName(tensor.name) &&
            (sameShapeAs == nullptr || sameShapeAs->weights().shape() == tensor.weights().shape()))
            return &tensor;
    }
    return nullptr;
}

}  // namespace

void resolveTies(const ModelPart& part) {
    TieResolver resolver(part);
    resolver.tieSharedStorages();
    resolver.tieDeclared();
    Checkpoint& checkpoint = part.reading.checkpoint();
    if (part.modelRank % checkpoint.grid.tensor != 0) return;
    for (Tie& tie : resolver.takeTies()) checkpoint.ties.push_back(std::move(tie));
}

void addConfigTie(Reading& reading) {
    Checkpoint& checkpoint = reading.checkpoint();
    const fs::path file = checkpoint.location.findSideFile(kConfigFile);
    checkpoint.hasModelConfig = !file.empty();
    if (file.empty()) return;
    Json config;
    try {
        config = readJsonFile(file);
    } catch (const Error& error) {
        reading.warn("bad-config", error.what(), {}, file);
    }
    const std::optional<bool> declared = declaresTiedHead(config);
    if (!declared) return;

    const Tensor* head = firstNamed(checkpoint.tensors, isHeadName, nullptr);
    const Tensor* embedding = firstNamed(checkpoint.tensors, isEmbeddingName, head);
    if (embedding == nullptr) return;
    if (head == nullptr) {
        if (*declared && !checkpoint.stage && hasLanguageHead(config)) {
            checkpoint.ties.push_back(
                {.alias = "lm_head.weight", .owner = embedding->name, .inConfig = true});
        }
        return;
    }
    const auto known = std::ranges::find_if(checkpoint.ties, [&](const Tie& tie) {
        return tie.alias == head->name || (tie.owner == head->name && tie.alias == embedding->name);
    });
    if (known != checkpoint.ties.end()) known->inConfig = declared;
    if (known != checkpoint.ties.end() && !*declared) {
        reading.warn(
            "tie-conflict",
            fmt::format("{} and {} are one tensor, but {} sets tie_word_embeddings to false: a loaded "
                        "model would hold two copies.",
                        head->name, embedding->name, file.string()),
            {head->name, embedding->name}, file);
    } else if (known == checkpoint.ties.end() && *declared) {
        checkpoint.ties.push_back({.alias = head->name, .owner = embedding->name, .inConfig = true});
        if (!checkpoint.stage) return;  // safetensors cannot do otherwise
        reading.warn("tie-conflict",
                     fmt::format("{} sets tie_word_embeddings, but training kept {} and {} as two tensors.",
                                 file.string(), head->name, embedding->name),
                     {head->name, embedding->name}, file);
    }
}

}  // namespace lens
