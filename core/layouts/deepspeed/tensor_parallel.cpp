#include "core/layouts/deepspeed/tensor_parallel.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "core/base/error.h"
#include "core/layouts/deepspeed/join_slices.h"
#include "core/layouts/deepspeed/join_witnesses.h"
#include "core/layouts/deepspeed/pipeline.h"
#include "core/layouts/deepspeed/rule_book.h"
#include "core/layouts/deepspeed/starting_rules.h"
#include "core/layouts/deepspeed/tied_by_rules.h"
#include "core/layouts/stated_sizes.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

/// One name's tensor on each rank.
using AcrossRanks = std::vector<const Tensor*>;

/// Null unless `pick` finds a slice on every rank.
SourcePtr joinPicked(const AcrossRanks& ranks, const JoinRule& rule,
                     const std::function<SourcePtr(const Tensor&)>& pick) {
    Slices slices;
    for (const Tensor* tensor : ranks) {
        slices.push_back(pick(*tensor));
        if (!slices.back()) return nullptr;
    }
    return joinSlices(rule, slices);
}

States joinStates(const AcrossRanks& ranks, const JoinRule& rule) {
    States states;
    for (const State state : kStates) {
        states[state] = joinPicked(ranks, rule, [&](const Tensor& tensor) { return tensor.states[state]; });
    }
    if (ranks[0]->states[State::Module] && std::ranges::none_of(ranks, &Tensor::hasSeparateModuleCopy)) {
        states[State::Module] = states[State::Weights];
    }
    return states;
}

std::vector<Copy> joinPipelineCopies(const AcrossRanks& ranks, const JoinRule& rule) {
    std::vector<Copy> copies;
    for (size_t index = 0; index < ranks[0]->copies.size(); ++index) {
        const SourcePtr whole = joinPicked(ranks, rule, [&](const Tensor& tensor) {
            return index < tensor.copies.size() ? tensor.copies[index].source : nullptr;
        });
        if (whole) copies.push_back({Copy::Holder::PipelineStage, ranks[0]->copies[index].index, whole});
    }
    return copies;
}

/// What the other ranks have of a replicated tensor, for an export to verify.
void addReplicas(Tensor& joined, const AcrossRanks& ranks, const JoinRule& rule) {
    for (size_t rank = 1; rank < ranks.size(); ++rank) {
        const SourcePtr& replica = ranks[rank]->states[State::Weights];
        // Through the join, so that it loses the same padding.
        const SourcePtr whole = joinSlices(rule, {replica});
        joined.copies.push_back({Copy::Holder::TensorParallelRank, static_cast<int>(rank), whole});
    }
}

Tensor joinTensor(const AcrossRanks& ranks, const JoinRule& rule) {
    Tensor joined = *ranks[0];
    joined.states = joinStates(ranks, rule);
    joined.inferred = std::ranges::any_of(ranks, &Tensor::inferred);
    joined.averaged = rule.addsUp();
    joined.copies = joinPipelineCopies(ranks, rule);
    if (rule.kind == JoinRule::Kind::Replicated) addReplicas(joined, ranks, rule);
    return joined;
}

/// DeepSpeed's converter has joined the masters. The 16-bit slices, joined here, show whether it did so
/// rightly.
Tensor withJoinedWitness(const AcrossRanks& ranks, const JoinRule& rule) {
    Tensor whole = *ranks[0];
    SourcePtr& copy = whole.states[State::Module];
    if (copy)
        copy = joinPicked(ranks, rule, [](const Tensor& tensor) { return tensor.states[State::Module]; });
    if (whole.weights().firstLoss() != nullptr) copy = nullptr;
    if (copy && copy->shape() != whole.weights().shape()) {
        throw Malformed("its rule gives {}, where DeepSpeed's converter made {}", formatShape(copy->shape()),
                        formatShape(whole.weights().shape()));
    }
    whole.inferred = copy != nullptr;
    whole.averaged = rule.addsUp();
    return whole;
}

Tensor asLost(Tensor tensor, LossPtr loss) {
    SourcePtr weights = missing(std::move(loss), tensor.weights().dtype(), tensor.weights().shape());
    tensor.copies.clear();
    tensor.states = {};
    tensor.states[State::Weights] = std::move(weights);
    return tensor;
}

/// Null if every slice can be read.
LossPtr firstLossAmong(const AcrossRanks& ranks) {
    for (const Tensor* tensor : ranks) {
        const SourcePtr& slice = tensor->states[State::Weights];
        if (const Loss* loss = slice->firstLoss()) return {slice, loss};
    }
    return nullptr;
}

/// The file in which a tensor-parallel rank that lacks a tensor should have it.
fs::path fileThatLacks(const SavedRun& run, const std::string& name, int tensorRank) {
    const auto role = run.isStage3 ? RankFile::Role::Stage3Model : RankFile::Role::Model;
    const auto modelFileOf = [&](int number) {
        return run.files.folder / fileNameOf({.role = role, .rank = 0, .modelRank = number});
    };
    for (int number = tensorRank; number < std::ssize(run.grid.models); number += run.grid.tensorRanks) {
        if (!run.grid.models[number]) return modelFileOf(number);
    }
    const std::optional<int64_t> layer = layerIndexOf(name);
    return layer && run.files.has(RankFile::Role::Layer) ? layerFileOf(run, *layer, tensorRank)
                                                         : modelFileOf(tensorRank);
}

class Joiner {
public:
    Joiner(Reading& reading, const SplitModel& model, const RuleBook& book)
        : reading_(reading), model_(model), book_(book) {}

    Tensor joinOrLose(const Tensor& tensor) {
        AcrossRanks ranks;
        for (const TensorTable& rank : model_.ranks) {
            const Tensor* slice = rank.find(tensor.name);
            if (slice == nullptr)
                return asLost(tensor, lossOfSlice(tensor.name, static_cast<int>(ranks.size())));
            ranks.push_back(slice);
        }

        std::optional<Objection> objection;
        try {
            const JoinRule rule = book_.ruleFor(tensor);
            const bool isConverted = ranks[0]->states[State::Weights] == ranks[1]->states[State::Weights];
            Tensor joined = isConverted ? withJoinedWitness(ranks, rule) : joinTensor(ranks, rule);
            objection = objectionTo(model_, book_, tensor, rule, joined.weights().shape());
            if (!objection) return joined;
        } catch (const Malformed& fault) {
            objection = {Code::TpRules, fault.what()};
        }
        const LossPtr ofFile = firstLossAmong(ranks);
        return asLost(tensor, ofFile ? ofFile : lossFor(*objection));
    }

private:
    LossPtr lossOfSlice(const std::string& name, int tensorRank) {
        const fs::path file = fileThatLacks(model_.run, name, tensorRank);
        LossPtr& loss = losses_[file];
        if (loss) return loss;
        const std::string message =
            fmt::format("{} is missing, damaged or from another run: tensor-parallel rank {} "
                        "lacks tensors that the others have. Copy it again.",
                        file.string(), tensorRank);
        loss = reading_.lose({Code::MissingRank, message, file});
        return loss;
    }

    LossPtr lossFor(const Objection& objection) {
        LossPtr& loss = losses_[objection.reason];
        if (loss) return loss;
        if (startingRules_.empty()) startingRules_ = startingRules(model_, book_.autoTp());
        const std::string message = fmt::format(
            "{} is split over {} tensor-parallel ranks, and a tensor cannot be joined: {}. "
            "A file of rules can say how. Start from this one, and move each undecided pattern to its key:",
            model_.run.files.folder.string(), model_.ranks.size(), objection.reason);
        loss = reading_.lose(
            Finding(objection.code, message).withLines(startingRules_).withRemedy(Remedy::ChooseRules));
        return loss;
    }

    Reading& reading_;
    const SplitModel& model_;
    const RuleBook& book_;
    std::map<std::string, LossPtr> losses_;  // one finding for all tensors with the same cause
    std::string startingRules_;
};

ModelSizes sizesBeside(const Location& location) {
    return sizesInConfig(configOrNull(findSideFile(location, kConfigFile)));
}

std::vector<std::string> allPatternsOf(const JoinRules& rules) {
    std::vector<std::string> patterns;
    for (const JoinRules::Section& section : rules.sections) {
        for (const JoinRule& rule : section.rules) patterns.push_back(rule.pattern);
    }
    return patterns;
}

}  // namespace

TensorTable joinTensorParallel(Reading& reading, const SavedRun& run, const Location& location,
                               std::vector<TensorTable> ranks, const fs::path& rulesFile) {
    SplitModel model{run, std::move(ranks), sizesBeside(location)};
    ChosenRules rules = chooseRules(reading, run.grid.readable(), rulesFile);
    if (rules.inForce) nameTiedLayers(model, allPatternsOf(*rules.inForce));
    const std::optional<JoinRules> given = rulesFile.empty() ? std::nullopt : rules.inForce;
    const RuleBook book(model, std::move(rules));

    Joiner joiner(reading, model, book);
    TensorTable joined;
    for (const TensorTable& rank : model.ranks) {
        for (const Tensor& tensor : rank) {
            reading.job().throwIfCancelled();
            if (joined.find(tensor.name) != nullptr) continue;
            joined[tensor.name] = tensor.isAlias() ? tensor : joiner.joinOrLose(tensor);
        }
    }
    for (Tensor& tensor : joined) {
        if (!tensor.isAlias()) continue;
        const Tensor& owner = *joined.find(tensor.owner);
        tensor.states = owner.states;
        tensor.averaged = owner.averaged;
    }
    // With a file lost, its names may be all that a pattern lacks.
    if (given && !reading.hasErrors()) refuseIdlePatterns(reading, *given, joined, rulesFile);
    return joined;
}

}  // namespace lens::deepspeed
