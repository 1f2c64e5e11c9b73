#pragma once

#include <optional>
#include <vector>

#include "core/layouts/deepspeed/experts.h"
#include "core/layouts/deepspeed/layer_census.h"
#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/trainables.h"
#include "core/layouts/deepspeed/unnamed_entries.h"

namespace lens::deepspeed {

/// Whether the model rank saved an unsharded optimizer: plain, fused or unfused.
bool hasUnshardedOptimizer(const ModelRank& rank);

/// Finds the tensors of an unsharded optimizer's entries, for the pipeline stages of one table in turn.
class Stage0Reader {
public:
    /// `expertRanks` is as many as other model ranks have shown.
    explicit Stage0Reader(int expertRanks) : expertRanks_(expertRanks) {}

    /// Returns whether the optimizer had entries, and every one so far found its tensor.
    bool addMasters(const ModelRank& rank, const Experts& experts);

    int expertRanks() const { return expertRanks_; }

    /// After all pipeline stages: entries that no tensor accounts for betray a missing layer file.
    void reportUnclaimed(const ModelRank& rank) const { census_.report(rank); }

private:
    void addOptimizer(const ModelRank& rank, const UnshardedOptimizer& optimizer, int expertRank);
    void explainStrays(const ModelRank& rank, const UnshardedOptimizer& optimizer,
                       const std::vector<std::vector<UnnamedEntry>>& entries);
    void reportMissingExpertRanks(const ModelRank& rank, const std::vector<RankFile>& present);

    int expertRanks_;
    std::optional<Trainables> trainables_;
    LayerCensus census_;
    bool hasMasters_ = false;
    bool isComplete_ = true;
};

}  // namespace lens::deepspeed
