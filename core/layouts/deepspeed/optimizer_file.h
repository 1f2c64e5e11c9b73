#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/formats/json.h"
#include "core/layouts/deepspeed/optimizer_state.h"
#include "core/layouts/witnesses.h"
#include "core/model/tensor.h"

namespace lens::deepspeed {

/// One rank's share of one flat group.
struct FlatShard {
    States states;
    std::string swapId;  // names its files, if it was offloaded to NVMe

    int64_t length() const { return states[State::Weights]->count(); }
    bool isSwappedOut() const { return !swapId.empty() && length() == 0; }
};

/// What a reader needs of a `*_optim_states.pt`; small, as a thousand of these may be held at once.
struct OptimizerFile {
    enum class Kind { Zero12, Bf16Optimizer, Zero3 };
    struct Fragment {
        std::string name;
        int64_t start = 0;
        int64_t count = 0;
    };

    int shardCount(size_t flatGroup) const { return shardCounts[shardCounts.size() == 1 ? 0 : flatGroup]; }
    /// The size of the data-parallel group; expert groups have fewer shards.
    int rankCount() const;

    fs::path path;
    std::string savedName;
    Kind kind = Kind::Zero12;
    std::optional<int> zeroStage;
    std::vector<int> shardCounts;
    std::vector<FlatShard> shards;
    std::vector<OptimizerGroup> groups;  // of each flat group
    std::optional<double> step;          // Adam's
    bool countsSteps = false;            // `step` is counted for each flat group, as the run's steps are
    Claims claims;
    std::string version;
    Json config;
    std::vector<std::vector<Fragment>> fragments;  // of each flat group, in the order of their data
};

/// `withNames` also reads the config and the slice maps, for model files that lack them.
OptimizerFile readOptimizerFile(const InputFilePtr& input, bool withNames);

}  // namespace lens::deepspeed
