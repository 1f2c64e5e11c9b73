#pragma once

#include <map>
#include <set>

#include "core/layouts/experts.h"
#include "core/layouts/model_part.h"

namespace lens {

/// Whether the model rank saved an unsharded optimizer: plain, fused or unfused.
bool hasUnshardedOptimizer(const ModelPart& part);

/// Without ZeRO the optimizer's entries have no names. This finds each one's tensor, by storage offset, by
/// shape and sampled values, and by order where only one order fits. What stays ambiguous is left alone.
class Stage0Reader {
public:
    /// Returns whether the optimizer had entries, and every one found its tensor.
    bool addMasters(const ModelPart& part, const Experts& experts);

    /// For a pipeline, after all stages: entries that no tensor accounts for betray a missing layer file.
    void reportUnclaimed(Reading& reading, const TensorTable& table) const;

private:
    void addOptimizer(const ModelPart& part, const Experts& experts, const TorchArchive& archive,
                      int expertRank);

    std::map<Shape, std::set<std::string>> distinctEntries_;  // samples, so that a tie counts once
    int64_t withoutTensor_ = 0;
    bool isComplete_ = true;
};

}  // namespace lens
