// Below stage 3, the parameters of a group lie end to end in one flat buffer. It is padded to a multiple of
// twice the number of ranks, and cut into equal shards. With a of 5 elements, b of 4, and 3 ranks:
//
//     rank 0: a0 a1 a2 a3      rank 1: a4 b0 b1 b2      rank 2: b3 -- -- --
//
// Releases differ in how much of the padding they save, so rank 2's shard may have any length from 1 to 4.
// The real elements are concatenated again, and each parameter is an excerpt of that.

#include "core/layouts/deepspeed/flat_groups.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/layouts/deepspeed/slice_maps.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

/// A dense group, or one expert-parallel rank's share of an expert group.
struct FlatBuffer {
    size_t group = 0;
    std::vector<int> holders;  // the data-parallel rank of each shard
    NamedShapes members;
};

int64_t paddedShardLength(const FlatBuffer& buffer, int64_t elements) {
    return 2 * ceilDivide(elements, 2 * std::ssize(buffer.holders));
}

int64_t elementsOf(const FlatBuffer& buffer) {
    int64_t total = 0;
    for (const NamedShape& member : buffer.members) total = checkedAdd(total, elementCount(member.shape));
    return total;
}

/// Without padding.
std::vector<int64_t> shardLengthsOf(const FlatBuffer& buffer) {
    const int64_t elements = elementsOf(buffer);
    const int64_t padded = paddedShardLength(buffer, elements);
    std::vector<int64_t> lengths(buffer.holders.size());
    for (int64_t shard = 0; shard < std::ssize(lengths); ++shard) {
        lengths[shard] = std::clamp<int64_t>(elements - shard * padded, 0, padded);
    }
    return lengths;
}

void rejectWrongLengths(RankSet& shards, const FlatBuffer& buffer) {
    const std::vector<int64_t> lengths = shardLengthsOf(buffer);
    const int64_t padded = paddedShardLength(buffer, elementsOf(buffer));
    for (size_t shard = 0; shard < lengths.size(); ++shard) {
        const OptimizerFile* file = shards.file(buffer.holders[shard]);
        if (file == nullptr) continue;
        const int64_t found = file->shards[buffer.group].length();
        if (found >= lengths[shard] && found <= padded) continue;
        shards.reject(buffer.holders[shard],
                      fmt::format("its share of group {} has {} elements where the model needs {}",
                                  buffer.group, found, lengths[shard]));
    }
}

void addBuffer(const ModelRank& rank, const RankSet& shards, const FlatBuffer& buffer) {
    const std::vector<int64_t> lengths = shardLengthsOf(buffer);
    States flat;
    for (const State state : kOptimizerStates) {
        auto pieces = shards.collect(buffer.holders, lengths, [&](int dataRank) {
            return shards.file(dataRank)->shards[buffer.group].states[state];
        });
        if (!pieces.empty()) flat[state] = concat(std::move(pieces), 0);
    }
    const OptimizerGroup* saved = shards.groupOf(buffer.group);
    const Group settings =
        saved != nullptr ? saved->settings : Group{.index = static_cast<int>(buffer.group)};
    const int group = rank.reading.groupNumber(settings);
    const bool inferred = rank.model.flatGroups.empty();

    int64_t offset = 0;
    for (const auto& [name, shape] : buffer.members) {
        States states;
        for (const State state : kOptimizerStates) {
            if (flat[state]) states[state] = excerpt(flat[state], offset, shape);
        }
        rank.addMaster(name, states, group, inferred);
        offset += elementCount(shape);
    }
}

/// For each expert-parallel rank, the ranks that hold its shards of a group. A dense group has one such list.
/// 4 ranks with 2 shards of an expert group give {0, 2} and {1, 3}; or, data first, {0, 1} and {2, 3}.
std::vector<std::vector<int>> holdersOf(const ModelRank& rank, const RankSet& shards, size_t group) {
    const OptimizerFile* reference = shards.reference();
    const OptimizerGroup* saved = shards.groupOf(group);
    const int shardCount = saved != nullptr ? reference->shardCount(group) : shards.size();
    const int expertRanks = shards.size() / shardCount;
    const auto declared = saved != nullptr ? saved->expertRanks() : std::nullopt;
    const bool isOrderKnown =
        declared ? *declared == expertRanks : expertRanks == 1 || rank.run.grid.tensorRanks == 1;
    if (shards.size() % shardCount != 0 || !isOrderKnown) {
        throw Error(Code::UnsupportedLayout,
                    "{} spreads group {} over {} of {} ranks. "
                    "Experts under tensor parallelism are supported only with expert tensor parallelism, "
                    "since no file records their rank order.",
                    reference->path.string(), group, shardCount, shards.size())
            .inFile(reference->path);
    }

    const bool modelHasConfig = rank.model.config.is_object() || reference == nullptr;
    const Json& config = modelHasConfig ? rank.model.config : reference->config;
    const bool dataFirst = member(config, "use_data_before_expert_parallelism") == true;
    std::vector<std::vector<int>> holders(expertRanks);
    for (int dataRank = 0; dataRank < shards.size(); ++dataRank) {
        holders[dataFirst ? dataRank / shardCount : dataRank % expertRanks].push_back(dataRank);
    }
    return holders;
}

/// One for each expert-parallel rank.
std::vector<FlatBuffer> buffersOf(const ModelRank& rank, const RankSet& shards, const Experts& experts,
                                  size_t group) {
    const std::vector<std::vector<int>> holders = holdersOf(rank, shards, group);
    const auto expertRanks = static_cast<int>(holders.size());
    const NamedShapes members = rank.model.flatGroups.empty()
                                    ? membersFromSliceMaps(rank, shards, experts, group, holders[0])
                                    : rank.model.flatGroups[group];
    std::vector<FlatBuffer> buffers;
    for (int expertRank = 0; expertRank < expertRanks; ++expertRank) {
        buffers.push_back({group, holders[expertRank], members});
        if (expertRanks == 1) break;
        for (NamedShape& member : buffers.back().members) {
            member.name = experts.globalName(member.name, expertRank, expertRanks);
        }
    }
    return buffers;
}

LossPtr firstLostRank(const RankSet& shards) {
    for (int dataRank = 0; dataRank < shards.size(); ++dataRank) {
        if (shards.file(dataRank) == nullptr) return shards.loss(dataRank);
    }
    return nullptr;
}

void loseAllMasters(TensorTable& table, const LossPtr& loss) {
    for (Tensor& tensor : table) {
        if (!isFloating(tensor.weights().dtype())) continue;
        tensor.states[State::Weights] = missing(loss, DType::F32, tensor.weights().shape());
    }
}

}  // namespace

int addFlatGroupMasters(const ModelRank& rank, RankSet& shards, const Experts& experts) {
    size_t groups = rank.model.flatGroups.size();
    if (groups == 0) {
        // Without `param_shapes` the order of a group is spread over all ranks, so one lost costs everything.
        if (const LossPtr loss = firstLostRank(shards)) {
            loseAllMasters(rank.table, loss);
            return 1;
        }
        groups = shards.reference()->shards.size();
    }

    std::vector<FlatBuffer> buffers;
    size_t expertRanks = 1;
    for (size_t group = 0; group < groups; ++group) {
        std::vector<FlatBuffer> ofGroup = buffersOf(rank, shards, experts, group);
        expertRanks = std::max(expertRanks, ofGroup.size());
        for (FlatBuffer& buffer : ofGroup) buffers.push_back(std::move(buffer));
    }
    // All lengths first: a rank that fails for one group is not to be trusted for any.
    for (const FlatBuffer& buffer : buffers) rejectWrongLengths(shards, buffer);
    for (const FlatBuffer& buffer : buffers) addBuffer(rank, shards, buffer);
    return static_cast<int>(expertRanks);
}

}  // namespace lens::deepspeed
