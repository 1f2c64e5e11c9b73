#include "core/layouts/deepspeed/unnamed_entries.h"

#include <algorithm>
#include <utility>

#include "core/layouts/deepspeed/origins.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

SourcePtr floatingTensorIn(const TorchArchive& archive, pickle::Value value) {
    auto tensor = archive.tensor(value);
    return tensor && isFloating(tensor->dtype) ? stored(std::move(*tensor)) : nullptr;
}

States statesOf(const UnshardedOptimizer& optimizer, pickle::Value master, std::optional<int64_t> member) {
    States states;
    states[State::Weights] = floatingTensorIn(optimizer.archive, master);
    if (member && optimizer.moments.contains(*member)) {
        const pickle::Value moments = optimizer.moments.at(*member);
        states[State::ExpAvg] = floatingTensorIn(optimizer.archive, moments["exp_avg"]);
        states[State::ExpAvgSq] = floatingTensorIn(optimizer.archive, moments["exp_avg_sq"]);
    }
    return states;
}

/// The first candidate after `previous` in the model's order, or else the very first; as a key to sort by.
std::pair<bool, size_t> nextAfter(size_t previous, const Candidates& candidates) {
    const auto next = std::ranges::upper_bound(*candidates, previous);
    return next != candidates->end() ? std::pair(false, *next) : std::pair(true, candidates->front());
}

/// A fused group is one flat master that does not say where its parameters end. So this walks along it: the
/// tensor that matches at an offset gives the size, and with it the next offset. If none matches, the last
/// entry has no candidates.
std::vector<UnnamedEntry> splitFusedGroup(const ModelRank& rank, CopySearch& search, const States& flat) {
    const SourcePtr& master = flat[State::Weights];
    std::vector<UnnamedEntry> entries;
    size_t previous = 0;
    for (int64_t offset = 0; offset < master->count();) {
        rank.reading.job().throwIfCancelled();
        const std::vector<Candidates> byShape = search.roundedFrom(master, offset);
        if (byShape.empty()) {
            entries.push_back({flat, nullptr, &search, offset});
            break;
        }
        // Constant tensors of several sizes can match; the next in the model's order sets the size.
        const Candidates& candidates = *std::ranges::min_element(
            byShape, {}, [&](const Candidates& list) { return nextAfter(previous, list); });
        previous = nextAfter(previous, candidates).second;
        const Shape shape = search.copyOf(previous).shape();

        States states;
        for (const State state : kOptimizerStates) {
            const bool isWhole = flat[state] && flat[state]->count() == master->count();
            if (isWhole) states[state] = excerpt(flat[state], offset, shape);
        }
        entries.push_back({states, candidates, &search});
        offset += elementCount(shape);
    }
    return entries;
}

}  // namespace

UnshardedOptimizer readUnshardedOptimizer(const TorchArchive& archive) {
    const pickle::Value wrapper = archive.root()["optimizer"];
    const bool isPlain = wrapper.contains("state");
    const pickle::Value inner = isPlain ? wrapper : wrapper["optimizer_state_dict"];
    return {archive,
            wrapper,
            inner,
            isPlain,
            readOptimizerGroups(archive, inner["param_groups"]),
            readOptimizerState(inner["state"])};
}

Claims claimsOf(const UnshardedOptimizer& optimizer) {
    Claims claims = claimsOnOptimizer(optimizer.archive, optimizer.wrapper, optimizer.base);
    for (const OptimizerGroup& group : optimizer.groups) {
        if (group.holdsExperts) continue;  // an expert that gets no tokens takes no step
        for (const int64_t member : group.members) {
            if (!optimizer.moments.contains(member)) continue;
            const auto step = optimizer.archive.scalar(optimizer.moments.at(member)["step"]);
            if (step) claims.push_back(claimOfOptimizerStep(*step));
            return claims;
        }
    }
    return claims;
}

std::vector<UnnamedEntry> findEntries(const ModelRank& rank, const UnshardedOptimizer& optimizer,
                                      size_t group, CopySearch& search) {
    const std::vector<int64_t>& members = optimizer.groups[group].members;
    const auto firstMember = members.empty() ? std::nullopt : std::optional(members[0]);
    const States flat = statesOf(optimizer, optimizer.wrapper["fp32_groups_flat"].at(group), firstMember);
    if (flat[State::Weights]) return splitFusedGroup(rank, search, flat);

    const pickle::Value masters = optimizer.wrapper["fp32_groups"].at(group);
    std::vector<UnnamedEntry> entries;
    for (size_t index = 0; index < members.size(); ++index) {
        rank.reading.job().throwIfCancelled();
        const States states = statesOf(optimizer, masters.at(index), members[index]);
        if (const SourcePtr& master = states[State::Weights]) {
            entries.push_back({states, search.roundedFrom(master), &search});
        } else if (const SourcePtr& moment = states[State::ExpAvg]) {
            entries.push_back({states, search.withShape(moment->shape()), &search});
        }
    }
    return entries;
}

}  // namespace lens::deepspeed
