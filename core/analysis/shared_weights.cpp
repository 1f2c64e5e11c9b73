#include "core/analysis/shared_weights.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/comparison.h"
#include "core/analysis/twins.h"

namespace lens {
namespace {

Verdict identical() {
    return {
        Verdict::Kind::Identical, {}, "identical", "Identical: stored apart, and equal in every element."};
}

SharedPair::Side sideOf(const Checkpoint& checkpoint, const TensorKey& key) {
    return {key.name, key, checkpoint.sourceOf(key)->form()};
}

/// A tie has up to three witnesses: what the reader found in the files, config.json, and whether the two
/// names really lead to the same data. Plain safetensors and sharded state dicts cannot store a tie, so there
/// two tensors are no conflict.
SharedPair pairOfTie(const Checkpoint& checkpoint, const Tie& tie) {
    const Tensor& owner = *checkpoint.tensors.find(tie.owner);
    const Tensor& alias = *checkpoint.findOrTied(tie.alias);
    const bool areApart = &owner.weights() != &alias.weights();
    const SourcePtr& ownerCopy = owner.states[State::Module];
    const SourcePtr& aliasCopy = alias.states[State::Module];
    const bool onlyCopiesAreApart = !areApart && ownerCopy && aliasCopy && ownerCopy != aliasCopy;

    const State compared = onlyCopiesAreApart ? State::Module : State::Weights;
    SharedPair pair{.kind = SharedPair::Kind::Tie,
                    .first = sideOf(checkpoint, {tie.owner, compared}),
                    .second = sideOf(checkpoint, {tie.alias, compared}),
                    .evidence = tie.evidence,
                    .hasConflict = tie.inConfig == false || (areApart && checkpoint.facts.knowsTraining())};
    const auto sayIf = [&pair](bool applies, std::string sentence) {
        if (applies) pair.evidence.push_back(std::move(sentence));
    };
    sayIf(tie.inConfig.has_value(),
          fmt::format("config.json sets tie_word_embeddings to {}.", tie.inConfig == true));
    sayIf(alias.name != tie.alias, "The file leaves the head out, and transformers ties it when it loads.");
    sayIf(areApart && alias.isStoredByName,
          "The ranks saved each name in full. An export drops one only if every byte is equal.");
    sayIf(pair.hasConflict && areApart, "Conflict: training kept them as two tensors.");
    sayIf(pair.hasConflict && !areApart, "Conflict: the checkpoint ties what the config does not.");
    sayIf(onlyCopiesAreApart, "They share one master, but the model file stores each name's 16-bit copy "
                              "apart: those are compared.");
    return pair;
}

const char* reasonForCopy(Copy::Holder holder) {
    switch (holder) {
        case Copy::Holder::PipelineStage:
            return "Each pipeline stage that uses a tied module trains its own copy. An export takes the "
                   "first.";
        case Copy::Holder::TensorParallelRank:
            return "Every tensor-parallel rank holds all of this tensor. An export requires them to agree.";
        case Copy::Holder::Replica:
            return "Several ranks saved the same part of it. An export requires the first and the last to "
                   "agree.";
        case Copy::Holder::OtherRank: break;
    }
    return "Each rank saved all of it, and may have values of its own there. An export takes the first "
           "rank's.";
}

SharedPair pairOfCopy(const Checkpoint& checkpoint, const Tensor& tensor, int index) {
    const Copy& copy = tensor.copies[index];
    return {
        .kind = SharedPair::Kind::Copy,
        .first = sideOf(checkpoint, {tensor.name}),
        .second = {"its copy on " + copy.label(), {.name = tensor.name, .copy = index}, copy.source->form()},
        .evidence = {reasonForCopy(copy.holder)}};
}

SharedPair pairOfTwins(const Checkpoint& checkpoint, const Twins& twins) {
    return {.kind = SharedPair::Kind::Twins,
            .first = sideOf(checkpoint, {twins.first->name}),
            .second = sideOf(checkpoint, {twins.second->name}),
            .evidence = {"Nothing declares these two tied, so an export keeps both."},
            .verdict = identical()};
}

Finding findingOfDrift(const Checkpoint& checkpoint, const SharedPair& pair) {
    Finding finding(Code::DriftedTie,
                    fmt::format("{} and {} should be equal, but have drifted: {}.", pair.first.title,
                                pair.second.title, pair.verdict->comparison.describe(pair.first.form.shape)));
    finding.tensors.push_back(pair.first.key.name);
    if (pair.kind == SharedPair::Kind::Tie) finding.tensors.push_back(pair.second.key.name);
    const std::optional<int> copy = pair.second.key.copy;
    const bool mayDiffer =
        copy && checkpoint.tensors.find(pair.first.key.name)->copies[*copy].holder == Copy::Holder::OtherRank;
    return mayDiffer ? finding.asWarning() : finding;
}

}  // namespace

std::vector<SharedPair> declaredPairs(const Checkpoint& checkpoint) {
    std::vector<SharedPair> pairs;
    for (const Tie& tie : checkpoint.ties) {
        if (checkpoint.tensors.find(tie.owner) != nullptr) pairs.push_back(pairOfTie(checkpoint, tie));
    }
    for (const Tensor& tensor : checkpoint.tensors) {
        for (int index = 0; index < std::ssize(tensor.copies); ++index)
            pairs.push_back(pairOfCopy(checkpoint, tensor, index));
    }
    return pairs;
}

PairSurvey surveyPairs(const Checkpoint& checkpoint, Job& job) {
    PairSurvey survey{declaredPairs(checkpoint)};
    for (SharedPair& pair : survey.pairs) {
        pair.verdict = judge(pair.kind, *checkpoint.sourceOf(pair.first.key),
                             *checkpoint.sourceOf(pair.second.key), job);
        if (pair.verdict->kind == Verdict::Kind::Different)
            survey.drifts.push_back(findingOfDrift(checkpoint, pair));
    }
    for (const Twins& twins : findTwins(checkpoint, job))
        survey.pairs.push_back(pairOfTwins(checkpoint, twins));
    return survey;
}

Verdict judge(SharedPair::Kind kind, const Source& first, const Source& second, Job& job) {
    if (first.shape() != second.shape()) {
        const std::string sentence = fmt::format("These cannot be compared: one is {} and the other {}.",
                                                 formatShape(first.shape()), formatShape(second.shape()));
        return {Verdict::Kind::Incomparable, {}, "other shapes", sentence};
    }
    for (const Loss* loss : {first.firstLoss(), second.firstLoss()}) {
        if (loss != nullptr) return {Verdict::Kind::Incomparable, {}, "unreadable", loss->message};
    }
    if (&first == &second) {
        const char* sentence = "One tensor under two names. It is stored once, so the two cannot differ.";
        return {Verdict::Kind::StoredOnce, {}, "stored once", sentence};
    }
    const Comparison comparison = compare(first, second, job);
    if (comparison.differing == 0) return identical();

    const std::string figures = comparison.describe(first.shape());
    if (kind == SharedPair::Kind::Chosen)
        return {Verdict::Kind::Different, comparison, "different", "Different: " + figures + '.'};
    return {Verdict::Kind::Different, comparison, "drifted", "Drifted: " + figures + '.'};
}

TieFate fateOfTie(const Checkpoint& written, const std::string& alias, const std::string& owner, Job& job) {
    using enum TieFate::Kind;
    const Tensor* first = written.tensors.find(owner);
    const Tensor* second = written.tensors.find(alias);
    if (first == nullptr && second == nullptr) return {Undone, "The export holds neither name."};
    if (first == nullptr || second == nullptr) {
        const std::string& kept = first != nullptr ? owner : alias;
        const bool declared = std::ranges::any_of(
            written.ownersOfDropped, [&](const auto& dropped) { return dropped.second == kept; });
        if (!declared)
            return {Lost, fmt::format("The export holds only {}, and nothing there records the tie.", kept)};
        return {
            Kept,
            "The tie survived the export: the tensor is stored once, and config.json ties the head to it."};
    }
    const Verdict verdict = judge(SharedPair::Kind::Tie, first->weights(), second->weights(), job);
    if (verdict.kind == Verdict::Kind::StoredOnce)
        return {Kept, "The tie survived the export: both names load as one tensor."};
    if (verdict.kind == Verdict::Kind::Identical)
        return {Undone, "The export holds two identical copies, as safetensors cannot tie names."};
    return {Lost, "The tie did not survive the export. " + verdict.sentence};
}

}  // namespace lens
