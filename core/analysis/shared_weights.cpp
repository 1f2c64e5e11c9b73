#include "core/analysis/shared_weights.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/analysis/statistics.h"
#include "core/model/derived.h"
#include "core/model/value_reader.h"

namespace lens {
namespace {

SharedPair pairOfTie(const Checkpoint& checkpoint, const Tie& tie) {
    const Tensor& owner = *checkpoint.tensors.find(tie.owner);
    const Tensor* alias = checkpoint.tensors.find(tie.alias);
    SharedPair pair{SharedPair::Kind::Tie, tie.owner, tie.alias, owner.states[State::Weights],
                    (alias != nullptr ? *alias : owner).states[State::Weights]};
    const auto say = [&](std::string sentence) { pair.evidence.push_back(std::move(sentence)); };

    if (checkpoint.stage)
        say(tie.inSharedParams ? "DeepSpeed's shared_params declares the tie."
                               : "DeepSpeed's shared_params does not list it.");
    if (tie.inOneStorage)
        say(checkpoint.stage ? "Both names use one storage in module."
                             : "Both names use one storage in the file.");
    if (tie.inConfig) say(fmt::format("config.json sets tie_word_embeddings to {}.", *tie.inConfig));
    if (alias == nullptr) say("The file leaves the head out, and transformers ties it when it loads.");

    const bool apart = pair.first != pair.second;
    pair.hasConflict = tie.inConfig == false || (apart && checkpoint.stage);
    if (pair.hasConflict)
        say(apart ? "Conflict: training kept them as two tensors."
                  : "Conflict: the checkpoint ties what the config does not.");

    const SourcePtr& ownerCopy = owner.states[State::Module];
    if (!apart && alias != nullptr && ownerCopy && alias->states[State::Module] &&
        alias->states[State::Module] != ownerCopy) {
        pair.first = ownerCopy;
        pair.second = alias->states[State::Module];
        say("They share one master, but the model file stores each name's 16-bit copy apart: those are "
            "compared.");
    }
    return pair;
}

bool isConstant(const SourcePtr& source) {
    ValueReader reader;
    const SourcePtr some = thinnedOut(source);
    const auto values = reader.values<double>(*some, some->whole());
    return std::ranges::adjacent_find(values, std::not_equal_to{}) == values.end();
}

}  // namespace

std::vector<SharedPair> declaredPairs(const Checkpoint& checkpoint) {
    std::vector<SharedPair> pairs;
    for (const Tie& tie : checkpoint.ties) {
        if (checkpoint.tensors.find(tie.owner) != nullptr) pairs.push_back(pairOfTie(checkpoint, tie));
    }
    for (const Tensor& tensor : checkpoint.tensors) {
        for (const Copy& copy : tensor.copies) {
            pairs.push_back({SharedPair::Kind::Copy,
                             tensor.name,
                             "its copy on " + copy.label(),
                             tensor.states[State::Weights],
                             copy.source,
                             {copy.holder == Copy::Holder::PipelineStage
                                  ? "Each pipeline stage that uses a tied module trains its own copy. An "
                                    "export takes the first."
                                  : "Every tensor-parallel rank holds all of this tensor. An export requires "
                                    "them to agree."}});
        }
    }
    return pairs;
}

std::vector<SharedPair> findTwins(const Checkpoint& checkpoint, Job& job) {
    std::set<std::string> tied;
    for (const Tie& tie : checkpoint.ties) tied.insert(tie.alias);
    std::map<std::pair<DType, Shape>, std::vector<const Tensor*>> byShape;
    for (const Tensor& tensor : checkpoint.tensors) {
        const Source& weights = tensor.weights();
        if (tensor.kind == TensorKind::Buffer || tied.contains(tensor.name) || weights.count() < 2 ||
            weights.firstLoss() != nullptr)
            continue;
        byShape[{weights.dtype(), weights.shape()}].push_back(&tensor);
    }

    std::vector<SharedPair> twins;
    for (const auto& [form, tensors] : byShape) {
        if (tensors.size() < 2) continue;
        std::map<std::string, std::vector<const Tensor*>> bySample;
        for (const Tensor* tensor : tensors) {
            job.throwIfCancelled();
            std::vector<const Tensor*>& alike = bySample[sampleOf(tensor->weights(), form.first)];
            if (!alike.empty() && isConstant(tensor->states[State::Weights])) continue;
            const auto twin = std::ranges::find_if(alike, [&](const Tensor* other) {
                return areEqual(other->weights(), tensor->weights(), job);
            });
            if (twin == alike.end()) {
                alike.push_back(tensor);
                continue;
            }
            twins.push_back({SharedPair::Kind::Twins,
                             (*twin)->name,
                             tensor->name,
                             (*twin)->states[State::Weights],
                             tensor->states[State::Weights],
                             {"Nothing declares these two tied, so an export keeps both."}});
        }
    }
    return twins;
}

Verdict judge(const SharedPair& pair, Job& job) {
    const Shape& shape = pair.first->shape();
    if (shape != pair.second->shape()) {
        return {Verdict::Kind::Incomparable,
                {},
                "other shapes",
                fmt::format("These cannot be compared: one is {} and the other {}.", formatShape(shape),
                            formatShape(pair.second->shape()))};
    }
    if (pair.first == pair.second) {
        return {Verdict::Kind::StoredOnce,
                {},
                "stored once",
                "One tensor under two names. It is stored once, so the two cannot differ."};
    }
    for (const SourcePtr& side : {pair.first, pair.second}) {
        if (const Loss* loss = side->firstLoss())
            return {Verdict::Kind::Incomparable, {}, "unreadable", loss->message};
    }
    if (areEqual(*pair.first, *pair.second, job)) {
        return {Verdict::Kind::Identical,
                {},
                "identical",
                "Identical: stored apart, and equal in every element."};
    }
    const Comparison comparison = compare(*pair.first, *pair.second, job);
    const bool chosen = pair.kind == SharedPair::Kind::Chosen;
    return {Verdict::Kind::Different, comparison, chosen ? "different" : "drifted",
            fmt::format("{}: {}.", chosen ? "Different" : "Drifted", comparison.describe(shape))};
}

Finding findingOfDrift(const SharedPair& pair, const Verdict& verdict) {
    Finding finding{Severity::Error,
                    "drifted-tie",
                    fmt::format("{} and {} should be equal, but have drifted: {}.", pair.firstName,
                                pair.secondName, verdict.comparison.describe(pair.first->shape())),
                    {},
                    {pair.firstName}};
    if (pair.kind == SharedPair::Kind::Tie) finding.tensors.push_back(pair.secondName);
    return finding;
}

std::string describeTieInExport(const Checkpoint& written, const std::string& alias, const std::string& owner,
                                Job& job) {
    const Tensor* first = written.tensors.find(owner);
    const Tensor* second = written.tensors.find(alias);
    if (first == nullptr && second == nullptr) return "The export holds neither name.";
    if (first == nullptr || second == nullptr) {
        const std::string& kept = first != nullptr ? owner : alias;
        const bool declared = std::ranges::any_of(
            written.ties, [&](const Tie& tie) { return tie.owner == kept && tie.inConfig == true; });
        return declared ? "The tie survived the export: the tensor is stored once, and config.json ties the "
                          "head to it."
                        : fmt::format("The export holds only {}, and nothing there records the tie.", kept);
    }
    const Verdict verdict = judge(
        {SharedPair::Kind::Tie, owner, alias, first->states[State::Weights], second->states[State::Weights]},
        job);
    if (verdict.kind == Verdict::Kind::StoredOnce)
        return "The tie survived the export: both names load as one tensor.";
    if (verdict.kind == Verdict::Kind::Identical)
        return "The export holds two identical copies, as safetensors cannot tie names.";
    return "The tie did not survive the export. " + verdict.sentence;
}

}  // namespace lens
