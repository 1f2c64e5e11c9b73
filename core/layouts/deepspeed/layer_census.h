#pragma once

#include <map>
#include <set>
#include <string>

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/unnamed_entries.h"

namespace lens::deepspeed {

/// Without ZeRO no file lists a pipeline's layers. So this counts what the optimizers train: more than the
/// layer files hold betrays a missing one.
class LayerCensus {
public:
    /// For an optimizer without masters, whose entries fit any tensor of their shape.
    void addStage(const UnshardedOptimizer& optimizer);

    /// For a master that rounds to no tensor. `lookalike` is the file of one that is close, if there is one.
    void addStrayMaster(const fs::path& modelFile, const fs::path& lookalike);

    /// After all pipeline stages.
    void report(const ModelRank& rank) const;

private:
    std::map<Shape, int64_t> byShape_;
    int64_t withState_ = 0;     // whether or not it tells a shape
    int64_t withoutState_ = 0;  // of optimizers that keep none, so that a tie counts for each stage
    std::set<std::string> earlierSamples_;  // so that a tie counts once
    int64_t strayMasters_ = 0;
    std::string suspects_;  // the files of a stray master and of its lookalike
};

}  // namespace lens::deepspeed
