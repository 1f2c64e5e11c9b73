#include "core/layouts/deepspeed/tensor_parallel.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>

#include "core/base/error.h"
#include "core/layouts/deepspeed/join_slices.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

/// One name's tensor on each rank.
using AcrossRanks = std::vector<const Tensor*>;
using Join = std::function<SourcePtr(const std::vector<SourcePtr>&)>;

AcrossRanks findOnEachRank(const std::vector<TensorTable>& ranks, const std::string& name) {
    AcrossRanks found;
    for (const TensorTable& rank : ranks) {
        const Tensor* tensor = rank.find(name);
        if (tensor == nullptr) {
            throw Malformed("a tensor-parallel rank's file that should hold it is missing or damaged");
        }
        found.push_back(tensor);
    }
    return found;
}

/// Null unless `pick` finds a slice on every rank.
SourcePtr joinPicked(const AcrossRanks& ranks, const Join& join,
                     const std::function<SourcePtr(const Tensor&)>& pick) {
    std::vector<SourcePtr> slices;
    for (const Tensor* tensor : ranks) {
        slices.push_back(pick(*tensor));
        if (!slices.back()) return nullptr;
    }
    return join(slices);
}

States joinStates(const AcrossRanks& ranks, const Join& join) {
    States states;
    for (const State state : kStates) {
        states[state] = joinPicked(ranks, join, [&](const Tensor& tensor) { return tensor.states[state]; });
    }
    if (ranks[0]->states[State::Module] && std::ranges::none_of(ranks, &Tensor::hasSeparateModuleCopy)) {
        states[State::Module] = states[State::Weights];
    }
    return states;
}

std::vector<Copy> joinPipelineCopies(const AcrossRanks& ranks, const Join& join) {
    std::vector<Copy> copies;
    for (size_t index = 0; index < ranks[0]->copies.size(); ++index) {
        const SourcePtr whole = joinPicked(ranks, join, [&](const Tensor& tensor) {
            return index < tensor.copies.size() ? tensor.copies[index].source : nullptr;
        });
        if (whole) copies.push_back({Copy::Holder::PipelineStage, ranks[0]->copies[index].index, whole});
    }
    return copies;
}

/// What the other ranks have of a replicated tensor, for an export to verify.
void addReplicas(Tensor& joined, const AcrossRanks& ranks, const Join& join) {
    for (size_t rank = 1; rank < ranks.size(); ++rank) {
        const SourcePtr& replica = ranks[rank]->states[State::Weights];
        if (replica->shape() != ranks[0]->weights().shape()) {
            throw Malformed("no rule covers it, and its shape differs between ranks");
        }
        // Through the join, so that it loses the same padding.
        const SourcePtr whole = join(std::vector<SourcePtr>(ranks.size(), replica));
        joined.copies.push_back({Copy::Holder::TensorParallelRank, static_cast<int>(rank), whole});
    }
}

Tensor joinTensor(const AcrossRanks& ranks, const std::optional<JoinRules>& rules) {
    Tensor joined = *ranks[0];
    joined.copies.clear();
    if (joined.states[State::Weights] == ranks[1]->states[State::Weights]) {
        joined.states[State::Module] = nullptr;  // a universal checkpoint's masters are whole already
        return joined;
    }

    // Rules describe parameters. A buffer that none names is taken for replicated.
    const bool isPlainBuffer =
        joined.kind == TensorKind::Buffer && !(rules && rules->find(joined.name) != nullptr);
    if (!rules && !isPlainBuffer) {
        throw Malformed("the checkpoint does not record how its tensors were split");
    }
    const JoinRule::Kind kind = isPlainBuffer ? JoinRule::Kind::Replicated : rules->ruleFor(joined.name).kind;
    const Join join = [&](const std::vector<SourcePtr>& slices) {
        return isPlainBuffer ? slices[0] : joinSlices(*rules, joined.name, slices);
    };

    joined.states = joinStates(ranks, join);
    joined.inferred = std::ranges::any_of(ranks, &Tensor::inferred);
    joined.averaged = kind == JoinRule::Kind::Average;
    joined.copies = joinPipelineCopies(ranks, join);
    if (kind == JoinRule::Kind::Replicated) addReplicas(joined, ranks, join);
    return joined;
}

Tensor asLost(Tensor tensor, LossPtr loss) {
    SourcePtr weights = missing(std::move(loss), tensor.weights().dtype(), tensor.weights().shape());
    tensor.copies.clear();
    tensor.states = {};
    tensor.states[State::Weights] = std::move(weights);
    return tensor;
}

Finding cannotJoin(const fs::path& folder, size_t ranks, std::string_view reason) {
    const std::string message =
        fmt::format("{} is split over {} tensor-parallel ranks, and a tensor cannot be joined: {}. "
                    "A file of rules can say how, like this:",
                    folder.string(), ranks, reason);
    return Finding(Code::TpRules, message).withLines(kExampleRules);
}

}  // namespace

TensorTable joinTensorParallel(Reading& reading, const fs::path& folder,
                               const std::vector<TensorTable>& ranks, const std::optional<JoinRules>& rules) {
    std::map<std::string, LossPtr> losses;  // one finding for all tensors with the same reason
    const auto joinOrLose = [&](const Tensor& tensor) {
        try {
            return joinTensor(findOnEachRank(ranks, tensor.name), rules);
        } catch (const Malformed& fault) {
            LossPtr& loss = losses[fault.what()];
            if (!loss) loss = reading.lose(cannotJoin(folder, ranks.size(), fault.what()));
            return asLost(tensor, loss);
        }
    };

    TensorTable joined;
    for (const TensorTable& rank : ranks) {
        for (const Tensor& tensor : rank) {
            if (joined.find(tensor.name) != nullptr) continue;
            joined[tensor.name] = tensor.isAlias() ? tensor : joinOrLose(tensor);
        }
    }
    for (Tensor& tensor : joined) {
        if (tensor.isAlias()) tensor.states = joined.find(tensor.owner)->states;
    }
    return joined;
}

}  // namespace lens::deepspeed
