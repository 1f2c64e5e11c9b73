#include "core/transform/model_ties.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/formats/model_config.h"
#include "core/model/derived.h"

namespace lens {
namespace {

bool isOwnWeights(const Item& item) {
    return item.origin->isStoredByName && item.source == item.origin->states[State::Weights] &&
           item.source->firstLoss() == nullptr;
}

void joinIfEqual(Item& alias, const Item& owner, const AreEqual& areEqual) {
    if (!isOwnWeights(alias) || !isOwnWeights(owner) || alias.source == owner.source) return;
    if (alias.source->shape() != owner.source->shape() || alias.source->dtype() != owner.source->dtype())
        return;
    if (!areEqual(alias.source, owner.source)) return;
    alias.source = owner.source;
    alias.isEqualCopy = true;
}

/// Two tensors that a config can tie.
struct TiedEnds {
    const Item* alias = nullptr;
    const Item* owner = nullptr;
    bool isOfHead = true;
    bool isInConfig = false;

    bool areOne() const { return alias->source == owner->source; }

    /// A plain file may hold a tie as two equal copies.
    bool areApart() const {
        if (areOne()) return false;
        const auto isAsInPlainFile = [](const Item* item) {
            return item->source == item->origin->states[State::Module] && item->origin->group < 0 &&
                   !item->origin->isStoredByName && item->source->firstLoss() == nullptr;
        };
        const DType dtype = owner->source->dtype();
        return !isAsInPlainFile(alias) || !isAsInPlainFile(owner) ||
               alias->source->shape() != owner->source->shape() || alias->source->dtype() != dtype ||
               sampleOf(*alias->source, dtype) != sampleOf(*owner->source, dtype);
    }
};

std::vector<TiedEnds> declaredEnds(const StateDict& items, const Json& config,
                                   const Architecture& architecture) {
    std::vector<TiedEnds> ends;
    for (const auto& [aliasName, ownerName] : architecture.ties) {
        const Item* alias = findByLiveName(items, architecture, aliasName);
        const Item* owner = findByLiveName(items, architecture, ownerName);
        if (alias != nullptr && owner != nullptr)
            ends.push_back({alias, owner, aliasName == architecture.head,
                            restoresAlias(config, architecture, aliasName)});
    }
    return ends;
}

/// For a class that the table lacks, by the names that most models use.
std::vector<TiedEnds> likelyEnds(const StateDict& items, const Json& config) {
    const auto head = std::ranges::find_if(items, isHeadName, &Item::name);
    if (head == items.end()) return {};
    const Item* embedding = nullptr;
    for (const Item& item : items) {
        if (isEmbeddingName(item.name) && (embedding == nullptr || item.source == head->source))
            embedding = &item;
    }
    if (embedding == nullptr) return {};
    return {{.alias = &*head, .owner = embedding, .isInConfig = declaresTiedHead(config) == true}};
}

Finding warningOn(const TiedEnds& ends, std::string_view consequence) {
    return {Code::Untied,
            fmt::format("{} and {} were trained apart, so both are written{}", ends.alias->name,
                        ends.owner->name, consequence),
            {},
            {ends.alias->name}};
}

constexpr std::string_view kNowUntied = ", and config.json now sets tie_word_embeddings to false.";

/// Returns whether the config now ties them.
bool reconcile(Json& config, const Architecture& architecture, const std::vector<TiedEnds>& ends,
               Findings& findings) {
    const bool isTied = tiesHead(config, architecture);
    const auto apart = std::ranges::find_if(ends, &TiedEnds::areApart);
    if (isTied && apart != ends.end() && architecture.tieScalesOutput) {
        findings.push_back(warningOn(
            *apart, ". Load the folder with transformers 5: version 4 cannot untie them in this model."));
        return false;
    }
    if (isTied && apart != ends.end() && member(config, "tie_word_embeddings") != false)
        findings.push_back(warningOn(*apart, kNowUntied));
    setTiedHead(config, isTied && apart == ends.end());
    return isTied && apart == ends.end();
}

/// Nothing is known of the default, so only a config that says so ties.
bool reconcileUnknown(Json& config, const std::vector<TiedEnds>& ends, Findings& findings) {
    const std::optional<bool> isTied = declaresTiedHead(config);
    if (isTied == false || ends.empty() || !ends[0].areApart()) return isTied == true;
    const bool isMerged = !ends[0].alias->addends.empty() || !ends[0].owner->addends.empty();
    if (isTied || isMerged) findings.push_back(warningOn(ends[0], kNowUntied));
    setTiedHead(config, false);
    return false;
}

}  // namespace

void joinEqualTies(const std::vector<Tie>& ties, const AreEqual& areEqual, StateDict& items) {
    const auto savedName = [](const Item& item) -> const std::string& { return item.origin->name; };
    for (const Tie& tie : ties) {
        const auto alias = std::ranges::find(items, tie.alias, savedName);
        const auto owner = std::ranges::find(items, tie.owner, savedName);
        if (alias != items.end() && owner != items.end()) joinIfEqual(*alias, *owner, areEqual);
    }
}

void reconcileTies(TargetModel& model, const AreEqual& areEqual, Draft& draft) {
    const Architecture* known =
        model.architecture && !model.architecture->ties.empty() ? model.architecture.get() : nullptr;
    const std::vector<TiedEnds> ends = known != nullptr ? declaredEnds(draft.items, model.config, *known)
                                                        : likelyEnds(draft.items, model.config);
    for (const TiedEnds& pair : ends) {
        if (pair.isInConfig) joinIfEqual(draft.items[pair.alias - draft.items.data()], *pair.owner, areEqual);
    }
    const bool isTied = known != nullptr ? reconcile(model.config, *known, ends, draft.findings)
                                         : reconcileUnknown(model.config, ends, draft.findings);
    for (const TiedEnds& pair : ends) {
        const bool isAlwaysTied = known != nullptr && known->alwaysTies && !pair.isOfHead;
        const bool hasLoader =
            known != nullptr || !model.architecture;  // a known class without ties restores none
        if (pair.areOne() && hasLoader && (isTied || isAlwaysTied))
            draft.items[pair.alias - draft.items.data()].isRestoredByLoader = true;
    }
}

}  // namespace lens
