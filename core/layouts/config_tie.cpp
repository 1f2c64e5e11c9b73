#include "core/layouts/config_tie.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "core/formats/class_choice.h"
#include "core/formats/json.h"
#include "core/formats/model_config.h"
#include "core/model/derived.h"

namespace lens {
namespace {

const Tensor* findHead(const TensorTable& tensors) {
    for (const Tensor& tensor : tensors) {
        if (isHeadName(tensor.name)) return &tensor;
    }
    return nullptr;
}

/// A model may have several embeddings; the head's has its shape.
const Tensor* findEmbedding(const TensorTable& tensors, const Tensor* head) {
    for (const Tensor& tensor : tensors) {
        if (!isEmbeddingName(tensor.name)) continue;
        if (head == nullptr || head->weights().shape() == tensor.weights().shape()) return &tensor;
    }
    return nullptr;
}

/// A file of plain weights leaves out the aliases that its loader restores.
void addDroppedTies(Checkpoint& checkpoint, const Json& config) {
    Outline names;
    for (const Tensor& tensor : checkpoint.tensors) names.add(tensor.name);
    const ArchitecturePtr architecture = architectureFor(config, names);
    if (!architecture) return;

    const auto has = [&](const std::string& name) { return checkpoint.tensors.find(name) != nullptr; };
    for (const auto& [alias, owner] : architecture->ties) {
        if (!restoresAlias(config, *architecture, alias)) continue;
        const std::string publishedAlias = architecture->spelling.firstPublished(alias);
        const std::string publishedOwner = architecture->spelling.firstPublished(owner);
        const std::string bareOwner =
            owner.substr(isUnder(owner, architecture->prefix) ? owner.find('.') + 1 : 0);
        const bool isPublished = publishedOwner != owner ? has(publishedOwner) : !has(alias);
        Tie tie{.alias = isPublished ? publishedAlias : alias,
                .owner = isPublished ? publishedOwner : owner,
                .inConfig = true};
        if (!has(tie.owner) && !architecture->prefix.empty() && has(bareOwner)) tie.owner = bareOwner;
        if (!has(tie.owner) && has(tie.alias)) std::swap(tie.alias, tie.owner);  // either end will do
        if (has(tie.owner) && !has(tie.alias) && !has(alias == tie.owner ? owner : alias))
            checkpoint.ties.push_back(std::move(tie));
    }
}

/// By samples; a check and an export compare every byte.
void warnIfApart(Reading& reading, const Tensor& head, const Tensor& embedding, const fs::path& file) {
    const DType dtype = embedding.weights().dtype();
    try {
        if (head.weights().dtype() == dtype &&
            sampleOf(head.weights(), dtype) == sampleOf(embedding.weights(), dtype))
            return;
    } catch (const Error&) {
        return;  // the damage is told of elsewhere
    }
    const std::string message = fmt::format(
        "{} ties {} to {}, but their values differ: they were trained apart, as when each is sharded "
        "on its own. An export keeps both.",
        file.string(), head.name, embedding.name);
    reading.report({Code::TieConflict, message, file, {head.name, embedding.name}});
}

void addDefaultTie(Reading& reading, Checkpoint& checkpoint, const Json& config, const fs::path& file) {
    const ArchitecturePtr named = architectureNamedIn(config);
    const Tensor* head = findHead(checkpoint.tensors);
    const Tensor* embedding = findEmbedding(checkpoint.tensors, head);
    if (!named || !tiesHead(config, *named) || head == nullptr || embedding == nullptr) return;
    if (head->isAlias() || embedding->isAlias()) return;
    checkpoint.ties.push_back(
        {head->name, embedding->name, {named->name + " ties them unless its config says otherwise."}});
    warnIfApart(reading, *head, *embedding, file);
}

}  // namespace

void addConfigTie(Reading& reading, Checkpoint& checkpoint, const Json& config, const fs::path& file) {
    const size_t tiesBefore = checkpoint.ties.size();
    if (!checkpoint.facts.knowsTraining() && !config.is_null()) addDroppedTies(checkpoint, config);
    const std::optional<bool> isTied = declaresTiedHead(config);
    if (!isTied && checkpoint.facts.isStateDict) addDefaultTie(reading, checkpoint, config, file);
    if (!isTied) return;
    // In these models the key means something else, and transformers 5 always writes it as true.
    const ArchitecturePtr named = architectureNamedIn(config);
    if (named && named->tieScalesOutput && !tiesHead(config, *named)) return;

    const Tensor* head = findHead(checkpoint.tensors);
    const Tensor* embedding = findEmbedding(checkpoint.tensors, head);
    if (embedding == nullptr) return;
    if (head == nullptr) {  // an export drops a tied head
        const bool isUnknown = !named && checkpoint.ties.size() == tiesBefore;
        if (*isTied && isUnknown && !checkpoint.facts.knowsTraining() && hasLanguageHead(config)) {
            checkpoint.ties.push_back(
                {.alias = "lm_head.weight", .owner = embedding->name, .inConfig = true});
        }
        return;
    }

    const auto reportConflict = [&](std::string message) {
        reading.report({Code::TieConflict, std::move(message), file, {head->name, embedding->name}});
    };
    const auto known = std::ranges::find_if(checkpoint.ties, [&](const Tie& tie) {
        return tie.alias == head->name || (tie.owner == head->name && tie.alias == embedding->name);
    });
    if (known != checkpoint.ties.end()) {
        known->inConfig = isTied;
        if (*isTied) return;
        reportConflict(fmt::format("{} and {} are one tensor, but {} sets tie_word_embeddings to false: "
                                   "a loaded model would hold two copies.",
                                   head->name, embedding->name, file.string()));
    } else if (*isTied) {
        checkpoint.ties.push_back({.alias = head->name, .owner = embedding->name, .inConfig = true});
        if (checkpoint.facts.isStateDict) warnIfApart(reading, *head, *embedding, file);
        if (!checkpoint.facts.knowsTraining()) return;  // such files cannot do otherwise
        reportConflict(fmt::format("{} sets tie_word_embeddings, but training kept {} and {} as two tensors.",
                                   file.string(), head->name, embedding->name));
    }
}

}  // namespace lens
