#include "core/layouts/deepspeed/unnamed_entries.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "core/model/derived.h"
#include "core/model/nodes.h"
#include "core/numeric/cast.h"

namespace lens::deepspeed {
namespace {

/// The indices of the tensors that may be trained; of tied ones, the first.
std::vector<size_t> trainableTensors(const ModelRank& rank,
                                     const std::function<bool(const Tensor&)>& mayBelong) {
    std::vector<size_t> indices;
    std::unordered_set<const Source*> seen;
    for (size_t index = 0; index < rank.table.size(); ++index) {
        const Tensor& tensor = rank.table.at(index);
        const Source* copy = tensor.states[State::Module].get();
        if (copy == nullptr || !isCastTarget(copy->dtype()) || seen.contains(copy)) continue;
        if (std::ranges::count(rank.model.bufferNames, tensor.name) > 0 || !mayBelong(tensor)) continue;
        seen.insert(copy);
        indices.push_back(index);
    }
    return indices;
}

/// Searches some of a table's tensors by their 16-bit copies, sampling each at most once.
class CopySearch {
public:
    CopySearch(const TensorTable& table, std::vector<size_t> indices)
        : table_(table), indices_(std::move(indices)) {}

    const Source& copyOf(size_t index) const { return *table_.at(index).states[State::Module]; }

    Candidates withShape(const Shape& shape) const {
        return select([&](size_t index) { return copyOf(index).shape() == shape; });
    }

    /// Those that `fits` accepts, and that are what the master, from `offset` on, rounds to.
    Candidates roundedFrom(const SourcePtr& master, int64_t offset,
                           const std::function<bool(const Source& copy)>& fits) {
        std::map<std::pair<DType, int64_t>, std::string> masterSamples;
        return select([&](size_t index) {
            const Source& copy = copyOf(index);
            if (!fits(copy)) return false;
            std::string& rounded = masterSamples[{copy.dtype(), copy.count()}];
            if (rounded.empty()) rounded = sampleOf(*excerpt(master, offset, {copy.count()}), copy.dtype());
            if (!samples_.contains(index)) samples_[index] = sampleOf(copy, copy.dtype());
            return samples_[index] == rounded;
        });
    }

private:
    /// A tensor that has a master is a candidate only if no other is: it is then tied across pipeline stages.
    Candidates select(const std::function<bool(size_t)>& fits) const {
        Candidates unclaimed;
        Candidates claimed;
        for (const size_t index : indices_) {
            if (!fits(index)) continue;
            Candidates& kind = table_.at(index).group < 0 ? unclaimed : claimed;
            kind.push_back(index);
        }
        return unclaimed.empty() ? claimed : unclaimed;
    }

    const TensorTable& table_;
    std::vector<size_t> indices_;
    std::unordered_map<size_t, std::string> samples_;
};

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

/// Where the 16-bit tensors are still views of their group's flat buffer, their offsets are the master's too.
std::set<std::pair<int64_t, std::string_view>> offsetsInFlatBuffers(const ModelFile& model,
                                                                    int64_t flatCount) {
    std::set<std::pair<int64_t, std::string_view>> offsets;
    for (const auto& [name, view] : model.module.tensors) {
        if (view.storage->bytes() == flatCount * sizeOf(view.dtype)) offsets.emplace(view.offset, name);
    }
    return offsets;
}

/// A fused group is one flat master that does not say where its parameters end. So this walks along it: the
/// tensor that matches at an offset gives the size, and with it the next offset. If none matches, the last
/// entry has no candidates.
std::vector<UnnamedEntry> splitFusedGroup(const ModelRank& rank, CopySearch& search, const States& flat) {
    const SourcePtr& master = flat[State::Weights];
    const auto knownOffsets = offsetsInFlatBuffers(rank.model, master->count());
    std::vector<UnnamedEntry> entries;
    size_t previous = 0;
    for (int64_t offset = 0; offset < master->count();) {
        rank.reading.job().throwIfCancelled();
        Candidates candidates = search.roundedFrom(master, offset, [&](const Source& copy) {
            return copy.count() > 0 && copy.count() <= master->count() - offset;
        });
        if (candidates.empty()) {
            entries.emplace_back();
            break;
        }
        const auto isViewHere = [&](size_t index) {
            return knownOffsets.contains({offset, rank.table.at(index).name});
        };
        if (std::ranges::any_of(candidates, isViewHere)) std::erase_if(candidates, std::not_fn(isViewHere));

        // Constant tensors of several sizes can match; the next in the model's order sets the size.
        const auto next = std::ranges::upper_bound(candidates, previous);
        previous = next != candidates.end() ? *next : candidates.front();
        const Shape shape = search.copyOf(previous).shape();
        std::erase_if(candidates, [&](size_t index) { return search.copyOf(index).shape() != shape; });

        States states;
        for (const State state : kOptimizerStates) {
            const bool isWhole = flat[state] && flat[state]->count() == master->count();
            if (isWhole) states[state] = excerpt(flat[state], offset, shape);
        }
        entries.push_back({states, std::move(candidates)});
        offset += elementCount(shape);
    }
    return entries;
}

}  // namespace

UnshardedOptimizer readUnshardedOptimizer(const TorchArchive& archive) {
    const pickle::Value wrapper = archive.root()["optimizer"];
    const bool isPlain = wrapper.contains("state");
    const pickle::Value inner = isPlain ? wrapper : wrapper["optimizer_state_dict"];
    return {archive, wrapper, isPlain, readOptimizerGroups(archive, inner["param_groups"]),
            readOptimizerState(inner["state"])};
}

std::vector<UnnamedEntry> findEntries(const ModelRank& rank, const UnshardedOptimizer& optimizer,
                                      size_t group, const std::function<bool(const Tensor&)>& mayBelong) {
    CopySearch search(rank.table, trainableTensors(rank, mayBelong));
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
            const auto hasItsShape = [&](const Source& copy) { return copy.shape() == master->shape(); };
            entries.push_back({states, search.roundedFrom(master, 0, hasItsShape)});
        } else if (const SourcePtr& moment = states[State::ExpAvg]) {
            entries.push_back({states, search.withShape(moment->shape())});
        }
    }
    return entries;
}

}  // namespace lens::deepspeed
