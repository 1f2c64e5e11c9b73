// ZeRO-3 pads each parameter on its own, and cuts it into one stripe for each rank. A rank's stripes of a
// sub-group lie end to end. With a of 5 elements, b of 2, and 3 ranks:
//
//     rank 0: a0 a1 b0      rank 1: a2 a3 b1      rank 2: a4 -- --
//
// So all ranks' buffers have one length, and a parameter starts at the same offset in each.

#include "core/layouts/deepspeed/stage3.h"

#include <map>
#include <memory>
#include <numeric>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/layouts/deepspeed/swap_files.h"
#include "core/model/nodes.h"

namespace lens::deepspeed {
namespace {

void rejectWrongLengths(RankSet& shards, size_t subGroup, int64_t length) {
    for (int dataRank = 0; dataRank < shards.size(); ++dataRank) {
        if (shards.file(dataRank) == nullptr) continue;
        const FlatShard& shard = shards.file(dataRank)->shards[subGroup];
        if (shard.length() == length || shard.isSwappedOut()) continue;
        shards.reject(dataRank, fmt::format("its flat group {} has {} elements where the model needs {}",
                                            subGroup, shard.length(), length));
    }
}

/// Null for a state that was not saved.
std::shared_ptr<const Stripes> stripesOf(const ModelRank& rank, const RankSet& shards, size_t subGroup,
                                         State state, int64_t length) {
    std::vector<int> everyRank(shards.size());
    std::iota(everyRank.begin(), everyRank.end(), 0);
    auto buffers = shards.collect(everyRank, std::vector(shards.size(), length), [&](int dataRank) {
        const OptimizerFile& file = *shards.file(dataRank);
        const FlatShard& shard = file.shards[subGroup];
        if (!shard.isSwappedOut() || length == 0) return shard.states[state];
        return readSwapFile(rank, file.path, dataRank, shard, state, length);
    });
    return buffers.empty() ? nullptr : std::make_shared<Stripes>(std::move(buffers));
}

void addSubGroup(const ModelRank& rank, const RankSet& shards, size_t subGroup) {
    const NamedShapes& members = rank.model.flatGroups[subGroup];
    const int64_t length = bufferLengthOf(members, shards.size());
    std::map<State, std::shared_ptr<const Stripes>> saved;
    for (const State state : kOptimizerStates) {
        if (auto stripes = stripesOf(rank, shards, subGroup, state, length)) {
            saved[state] = std::move(stripes);
        }
    }
    const OptimizerGroup* inOptimizer = shards.groupOf(subGroup);
    const int group = rank.reading.groupNumber(inOptimizer != nullptr ? inOptimizer->settings : Group{});

    int64_t offset = 0;
    for (const auto& [name, shape] : members) {
        States states;
        for (const auto& [state, stripes] : saved) states[state] = striped(stripes, offset, shape);
        rank.addMaster(name, states, group);
        offset += stripeLengthOf(shape, shards.size());
    }
}

}  // namespace

int64_t stripeLengthOf(const Shape& shape, int64_t dataRanks) {
    return ceilDivide(elementCount(shape), dataRanks);
}

int64_t bufferLengthOf(const NamedShapes& members, int dataRanks) {
    int64_t length = 0;
    for (const NamedShape& member : members) {
        length = checkedAdd(length, stripeLengthOf(member.shape, dataRanks));
    }
    return length;
}

void addStage3Module(const ModelRank& rank) {
    const ModelFile& model = rank.model;
    const std::unordered_set<std::string_view> buffers(model.bufferNames.begin(), model.bufferNames.end());
    FoundTensors withData{.unsupported = model.module.unsupported, .extraState = model.module.extraState};
    for (const NamedTensor& named : model.module.tensors) {
        rank.table[named.name];  // every name takes its place in the model's order
        const bool isParameter = !buffers.contains(named.name) && !isExtraStateName(named.name);
        if (!isParameter || elementCount(named.tensor.shape) > 0) withData.tensors.push_back(named);
    }
    rank.addModuleTensors(withData, model.path);
}

void addStage3Masters(const ModelRank& rank, RankSet& shards) {
    const std::vector<NamedShapes>& subGroups = rank.model.flatGroups;
    if (subGroups.empty()) {
        throw Error(Code::UnsupportedLayout,
                    "{} has no list of parameters, as with DeepSpeed 0.5 and older, "
                    "or a save with no optimizer. Load and save it with a newer DeepSpeed.",
                    rank.model.path.string())
            .inFile(rank.model.path);
    }
    // All lengths first: a rank that fails for one sub-group is not to be trusted for any.
    for (size_t index = 0; index < subGroups.size(); ++index) {
        rejectWrongLengths(shards, index, bufferLengthOf(subGroups[index], shards.size()));
    }
    for (size_t index = 0; index < subGroups.size(); ++index) addSubGroup(rank, shards, index);
}

}  // namespace lens::deepspeed
