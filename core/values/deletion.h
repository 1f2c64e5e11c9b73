#pragma once

#include "core/values/history.h"

namespace lens {

/// What deleting some steps would free and lose. Steps go by their names.
struct DeletionCost {
    /// The steps go by their places in the run.
    static DeletionCost of(const History& history, const std::vector<size_t>& steps);

    /// A sentence for each kind of loss, the gravest first.
    std::vector<std::string> losses() const;
    bool losesWeights() const { return !onlyCopies.empty() || !unread.empty() || !otherWeights.empty(); }

    int64_t freedBytes = 0;
    std::vector<std::string> unread;        // so that nothing is known of their exports
    std::vector<std::string> onlyCopies;    // no proven export of all their weights would remain
    std::vector<std::string> otherWeights;  // "ema.safetensors in checkpoint-8"
    std::vector<std::string> holdingExports;
    std::vector<std::string> onlyRounded;  // an export remains, but in another dtype
    std::vector<std::string> resumable;
    std::string newestResumable;  // among those that stay
    std::string lastBeforeJump;   // if no step from before the run's first jump stays
    std::string latest;           // if it is among them
    std::vector<std::string> links;
    std::string best;
    std::string command;  // for a shell
};

}  // namespace lens
