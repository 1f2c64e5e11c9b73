#pragma once

#include <vector>

#include "core/layouts/deepspeed/model_rank.h"

namespace lens::deepspeed {

/// One data-parallel rank's model file, reduced to its stripes of the frozen parameters.
struct FrozenShare {
    /// There is one for each tensor and rank, so it is no more than a Source can be made from.
    struct Stripe {
        StoragePtr storage;  // null if the file has none that is a plain run of elements
        int64_t offset = 0;
        int64_t count = 0;
        DType dtype = DType::F32;
    };

    fs::path file;                // empty if there is none
    std::vector<Stripe> stripes;  // in the order of `frozenShapes`; none if the file is lost
    LossPtr loss;
};

/// One for each data-parallel rank.
std::vector<FrozenShare> readFrozenShares(const ModelRank& rank, int dataRanks);

}  // namespace lens::deepspeed
