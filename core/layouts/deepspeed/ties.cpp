// The optimizer has a tied parameter once, under one of its names, which becomes the owner. The others become
// its aliases. There are two witnesses, and each has gaps, so both are heard:
//
//     module:          embed.weight and head.weight are one view of one storage     (not where saves clone)
//     shared_params:   {"head.weight": "embed.weight"}                              (not for a reused module)
//
// Either makes head.weight an alias, with embed.weight's master. A save with experts may have neither. There
// a name with no master is an alias if it is a clone of one tensor that has a master. A name with a master of
// its own is never replaced: its tie is only recorded, for a check to compare the two.

#include "core/layouts/deepspeed/ties.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "core/layouts/deepspeed/likeness.h"
#include "core/layouts/saved_tensors.h"
#include "core/model/derived.h"

namespace lens::deepspeed {
namespace {

struct Claim {
    std::string alias;
    std::string owner;
    bool inSharedParams = false;
    bool inOneStorage = false;
    bool isClone = false;
};

Tie tieOf(const Claim& claim) {
    Tie tie{claim.alias, claim.owner};
    tie.evidence.emplace_back(claim.inSharedParams ? "DeepSpeed lists the two as shared."
                                                   : "DeepSpeed does not list the two as shared.");
    if (claim.inOneStorage) tie.evidence.emplace_back("The model file stores one tensor under both names.");
    if (claim.isClone)
        tie.evidence.emplace_back(
            "Both names have equal values in the model file, and the optimizer trains only one.");
    return tie;
}

/// The sets of names that are one view in `module`, in the order of their second names.
std::vector<std::vector<Tensor*>> namesOfSharedViews(const ModelRank& rank, const Respellings& respellings) {
    const std::vector<NamedTensor>& module = rank.model.module.tensors;
    const std::vector<size_t> firsts = firstEqualViews(module);
    std::map<size_t, std::vector<Tensor*>> byFirst;
    for (size_t index = 0; index < module.size(); ++index) {
        // Empty views are equal by chance, but at stage 3 all parameters are empty.
        const bool isTelling = rank.run.isStage3 || elementCount(module[index].tensor.shape) > 0;
        if (firsts[index] != index && isTelling) byFirst.try_emplace(firsts[index]);
    }
    std::vector<size_t> order;
    for (size_t index = 0; index < module.size(); ++index) {
        if (!byFirst.contains(firsts[index])) continue;
        const auto respelled = respellings.find(module[index].name);
        Tensor* tensor =
            rank.table.find(respelled != respellings.end() ? respelled->second : module[index].name);
        if (tensor == nullptr) continue;
        byFirst[firsts[index]].push_back(tensor);
        if (byFirst[firsts[index]].size() == 2) order.push_back(firsts[index]);
    }
    std::vector<std::vector<Tensor*>> sets;
    sets.reserve(order.size());
    for (const size_t first : order) sets.push_back(std::move(byFirst[first]));
    return sets;
}

/// The sets of names in `module` with one shape and one checksum, in the order of their first names.
std::vector<std::vector<Tensor*>> namesOfPossibleClones(const ModelRank& rank) {
    std::vector<std::vector<Tensor*>> sets;
    std::map<std::pair<Shape, std::string>, size_t> setOfKey;
    for (const auto& [name, view] : rank.model.module.tensors) {
        Tensor* tensor = rank.table.find(name);
        if (tensor == nullptr || tensor->isAlias() || !tensor->states[State::Module]) continue;
        const std::optional<uint32_t> crc = view.storage->crc();
        const std::string digest =
            crc ? std::to_string(*crc) : sampleOf(*tensor->states[State::Module], view.dtype);
        const auto [entry, isNew] = setOfKey.try_emplace({view.shape, digest}, sets.size());
        if (isNew) sets.emplace_back();
        sets[entry->second].push_back(tensor);
    }
    return sets;
}

class TieResolver {
public:
    explicit TieResolver(const ModelRank& rank) : rank_(rank) {}

    void tieSharedViews(const Respellings& respellings) {
        std::unordered_set<std::string> declaredAliases;
        for (const auto& [alias, owner] : rank_.model.sharedParams) declaredAliases.insert(alias);
        for (const std::vector<Tensor*>& names : namesOfSharedViews(rank_, respellings)) {
            const auto isBuffer = [](const Tensor* tensor) { return tensor->kind == TensorKind::Buffer; };
            if (std::ranges::any_of(names, isBuffer)) {
                markAsBuffers(names);
            } else if (const Tensor* owner = chooseOwner(names, declaredAliases)) {
                tieTo(*owner, names);
            }
        }
    }

    void tieDeclared(const std::string& aliasName, const std::string& ownerName) {
        const Tensor* named = rank_.table.find(ownerName);
        if (named == nullptr || !named->states[State::Weights]) return;
        const Tensor owner = named->isAlias() ? *rank_.table.find(named->owner) : *named;
        if (owner.name == aliasName) return;
        Tensor& alias = rank_.table[aliasName];
        // DeepSpeed compares data pointers, which empty tensors and overlapping views have in common too.
        if (const SourcePtr& own = alias.states[State::Weights]) {
            if (own->shape() != owner.weights().shape() || (own->count() == 0 && hasOwnData(alias))) return;
        }
        if (alias.isAlias() && alias.owner != owner.name) return;
        claimOf(alias.name, owner.name).inSharedParams = true;
        if (!alias.isAlias() && !hasOwnData(alias) && !owners_.contains(alias.name)) makeAlias(alias, owner);
    }

    void tieClones() {
        std::unordered_set<std::string_view> declared(rank_.model.bufferNames.begin(),
                                                      rank_.model.bufferNames.end());
        for (const NamedShape& frozen : rank_.model.frozenShapes) declared.insert(frozen.name);
        for (const std::vector<Tensor*>& names : namesOfPossibleClones(rank_)) {
            for (Tensor* alias : names) {
                if (hasOwnData(*alias) || declared.contains(alias->name) || owners_.contains(alias->name))
                    continue;
                if (const Tensor* owner = soleOriginalOf(*alias, names)) {
                    makeAlias(*alias, *owner);
                    claimOf(alias->name, owner->name).isClone = true;
                }
            }
        }
    }

    const std::vector<Claim>& claims() const { return claims_; }

private:
    bool hasOwnData(const Tensor& tensor) const {
        return rank_.run.isStage3 ? tensor.states[State::Weights] != nullptr : tensor.group >= 0;
    }

    /// A frozen norm may well equal a trained one that still rounds to ones.
    const Tensor* soleOriginalOf(const Tensor& clone, const std::vector<Tensor*>& names) const {
        const SourcePtr& copy = clone.states[State::Module];
        if (names.size() == 1 || isFeatureless(copy)) return nullptr;
        const auto isOriginal = [&](const Tensor* other) {
            return hasOwnData(*other) && !other->isAlias() && seemEqual(copy, other->states[State::Module]);
        };
        return std::ranges::count_if(names, isOriginal) == 1 ? *std::ranges::find_if(names, isOriginal)
                                                             : nullptr;
    }

    /// DeepSpeed lists a shared buffer under its first name only.
    static void markAsBuffers(const std::vector<Tensor*>& names) {
        for (Tensor* tensor : names) {
            if (tensor->group < 0) tensor->kind = TensorKind::Buffer;
        }
    }

    /// The one with a master, or else the first that is no declared alias. Null if several have masters.
    const Tensor* chooseOwner(const std::vector<Tensor*>& names,
                              const std::unordered_set<std::string>& declaredAliases) const {
        const auto holdsData = [&](const Tensor* tensor) { return hasOwnData(*tensor); };
        const auto isUndeclared = [&](const Tensor* tensor) {
            return !declaredAliases.contains(tensor->name);
        };
        if (std::ranges::count_if(names, holdsData) > 1) return nullptr;
        auto owner = std::ranges::find_if(names, holdsData);
        if (owner == names.end()) owner = std::ranges::find_if(names, isUndeclared);
        return owner != names.end() ? *owner : names.front();
    }

    void tieTo(const Tensor& owner, const std::vector<Tensor*>& names) {
        if (!owner.states[State::Weights]) return;
        for (Tensor* alias : names) {
            if (alias == &owner || alias->isAlias()) continue;
            makeAlias(*alias, owner);
            claimOf(alias->name, owner.name).inOneStorage = true;
        }
    }

    void makeAlias(Tensor& alias, const Tensor& owner) {
        const SourcePtr ownCopy = alias.states[State::Module];  // a clone in MoE files, and so evidence
        alias = {.name = alias.name,
                 .kind = owner.kind,
                 .group = owner.group,
                 .states = owner.states,
                 .owner = owner.name};
        if (ownCopy) alias.states[State::Module] = ownCopy;
        owners_.insert(owner.name);
    }

    Claim& claimOf(const std::string& alias, const std::string& owner) {
        const auto [entry, isNew] = claimOfAlias_.emplace(alias, claims_.size());
        if (isNew) claims_.push_back({alias, owner});
        return claims_[entry->second];
    }

    const ModelRank& rank_;
    std::unordered_set<std::string> owners_;  // which must not become aliases in turn
    std::unordered_map<std::string, size_t> claimOfAlias_;
    std::vector<Claim> claims_;
};

}  // namespace

std::vector<Tie> resolveTies(const ModelRank& rank, const Respellings& respellings) {
    TieResolver resolver(rank);
    resolver.tieSharedViews(respellings);
    for (const auto& [alias, owner] : rank.model.sharedParams) resolver.tieDeclared(alias, owner);
    // ZeRO lists the ties wherever it lists the buffers. A mere copy is then a frozen reference.
    const bool listsTies = rank.model.listsBuffers && !rank.model.flatGroups.empty();
    if (!rank.model.expertCounts.empty() && !listsTies) resolver.tieClones();
    std::vector<Tie> ties;
    for (const Claim& claim : resolver.claims()) ties.push_back(tieOf(claim));
    return ties;
}

}  // namespace lens::deepspeed
