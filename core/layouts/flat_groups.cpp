#include "core/layouts/flat_groups.h"

#include <algorithm>

#include "core/base/checked.h"
#include "core/layouts/slice_maps.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

/// One flat buffer: a dense group, or one expert-parallel rank's share of an expert group.
struct FlatBuffer {
    size_t group = 0;
    std::vector<int> holders;  // the rank of each shard
    NamedShapes members;
};

int64_t elementsOf(const NamedShapes& members) {
    int64_t total = 0;
    for (const NamedShape& member : members) total = checkedAdd(total, elementCount(member.shape));
    return total;
}

/// The real elements of each shard. Releases differ in how much padding they cut, so a length may be anything
/// from that to the padded one.
std::vector<int64_t> checkShardLengths(RankSet& ranks, const FlatBuffer& buffer) {
    const int64_t total = elementsOf(buffer.members);
    const int64_t padded = 2 * ceilDivide(total, 2 * std::ssize(buffer.holders));
    std::vector<int64_t> lengths;
    for (const int rank : buffer.holders) {
        lengths.push_back(std::clamp<int64_t>(total - std::ssize(lengths) * padded, 0, padded));
        if (ranks.file(rank) == nullptr) continue;
        const int64_t found = ranks.file(rank)->shards[buffer.group].states[State::Weights]->count();
        if (found < lengths.back() || found > padded) {
            ranks.reject(rank, fmt::format("its share of group {} has {} elements where the model needs {}",
                                           buffer.group, found, lengths.back()));
        }
    }
    return lengths;
}

void addBuffer(const ModelPart& part, const RankSet& ranks, const FlatBuffer& buffer,
               const std::vector<int64_t>& lengths, bool inferred) {
    States flat;
    for (const State state : {State::Weights, State::ExpAvg, State::ExpAvgSq}) {
        auto shards = collectShards(ranks, buffer.holders, lengths, [&](int rank) {
            return ranks.file(rank)->shards[buffer.group].states[state];
        });
        if (!shards.empty()) flat[state] = concat(std::move(shards), 0);
    }
    const bool hasSettings = ranks.reference() != nullptr && buffer.group < ranks.reference()->groups.size();
    const int group = part.reading.groupNumber(hasSettings ? ranks.reference()->groups[buffer.group].settings
                                                           : Group{.index = static_cast<int>(buffer.group)});
    int64_t offset = 0;
    for (const auto& [name, shape] : buffer.members) {
        States states;
        for (const State state : kStates) {
            if (flat[state]) states[state] = window(flat[state], offset, shape);
        }
        part.addMaster(name, states, group, inferred);
        offset += elementCount(shape);
    }
}

/// For each expert-parallel rank, the ranks that hold its shards of a group. A dense group has one such list.
std::vector<std::vector<int>> holdersOf(const ModelPart& part, const RankSet& ranks, size_t group) {
    const OptimizerFile* reference = ranks.reference();
    const bool isKnown = reference != nullptr && group < reference->groups.size();
    const int shards = isKnown ? reference->shardCount(group) : ranks.size();
    const int expertRanks = ranks.size() / shards;
    const auto declared = isKnown ? reference->groups[group].expertRanks() : std::nullopt;
    if (ranks.size() % shards != 0 || declared.value_or(expertRanks) != expertRanks ||
        (!declared && expertRanks > 1 && part.reading.checkpoint().grid.tensor > 1)) {
        throw Error("{} spreads group {} over {} of {} ranks. Experts under tensor parallelism are supported "
                    "only with "
                    "expert tensor parallelism, since no file records their rank order.",
                    reference->path.string(), group, shards, ranks.size());
    }
    const Json& config =
        part.model.config.is_object() || reference == nullptr ? part.model.config : reference->config;
    const bool dataFirst = member(config, "use_data_before_expert_parallelism") == true;
    std::vector<std::vector<int>> holders(expertRanks);
    for (int rank = 0; rank < ranks.size(); ++rank)
        holders[dataFirst ? rank / shards : rank % expertRanks].push_back(rank);
    return holders;
}

/// Without `param_shapes` the order of a group is spread over all ranks, so one lost rank costs everything.
bool loseAllIfOrderIsLost(const ModelPart& part, const RankSet& ranks) {
    for (int rank = 0; rank < ranks.size(); ++rank) {
        if (ranks.file(rank) != nullptr) continue;
        for (Tensor& tensor : part.table) {
            if (!isFloating(tensor.weights().dtype())) continue;
            tensor.states[State::Weights] = missing(ranks.loss(rank), DType::F32, tensor.weights().shape());
        }
        return true;
    }
    return false;
}

}  // namespace

std::vector<SourcePtr> collectShards(const RankSet& ranks, const std::vector<int>& holders,
                                     const std::vector<int64_t>& lengths,
                                     const std::function<SourcePtr(int)>& rankHas) {
    std::vector<SourcePtr> shards(holders.size());
    DType dtype = DType::F32;
    for (size_t i = 0; i < holders.size(); ++i) {
        if (ranks.file(holders[i]) == nullptr) continue;
        const SourcePtr shard = rankHas(holders[i]);
        if (!shard || shard->count() < lengths[i]) return {};
        shards[i] = window(shard, 0, {lengths[i]});
        dtype = shard->dtype();
    }
    for (size_t i = 0; i < holders.size(); ++i) {
        if (!shards[i]) shards[i] = missing(ranks.loss(holders[i]), dtype, {lengths[i]});
    }
    return shards;
}

void addFlatGroupMasters(const ModelPart& part, RankSet& ranks, const Experts& experts) {
    const bool hasShapes = !part.model.flatGroups.empty();
    if (!hasShapes && loseAllIfOrderIsLost(part, ranks)) return;

    std::vector<FlatBuffer> buffers;
    for (size_t group = 0;
         group < (hasShapes ? part.model.flatGroups.size() : ranks.reference()->shards.size()); ++group) {
        const std::vector<std::vector<int>> holders = holdersOf(part, ranks, group);
        const auto expertRanks = static_cast<int>(holders.size());
        const NamedShapes members =
            hasShapes ? part.model.flatGroups[group] : membersFromSliceMaps(part, ranks, group, holders[0]);
        for (int expertRank = 0; expertRank < expertRanks; ++expertRank) {
            buffers.push_back({group, holders[expertRank], members});
            if (expertRanks == 1) break;
            for (NamedShape& member : buffers.back().members)
                member.name = experts.globalName(member.name, expertRank, expertRanks);
        }
        int& widest = part.reading.checkpoint().grid.expert;
        widest = std::max(widest, expertRanks);
    }

    // All lengths first: a rank that fails for one group is not to be trusted for any.
    std::vector<std::vector<int64_t>> lengths;
    lengths.reserve(buffers.size());
    for (const FlatBuffer& buffer : buffers) lengths.push_back(checkShardLengths(ranks, buffer));
    for (size_t i = 0; i < buffers.size(); ++i) addBuffer(part, ranks, buffers[i], lengths[i], !hasShapes);
}

}  // namespace lens
