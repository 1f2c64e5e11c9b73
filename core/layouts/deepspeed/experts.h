#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "core/layouts/deepspeed/model_rank.h"

namespace lens::deepspeed {

/// What stands before the number in the name of an expert's tensor.
inline constexpr std::string_view kExpertMarker = "deepspeed_moe.experts.deepspeed_experts.";

/// The mixture-of-experts layers of one model rank.
struct Experts {
    /// The optimizer numbers the experts of each expert-parallel rank from 0. Of 8 experts on 2 ranks, rank
    /// 1's expert 2 is the model's expert 6.
    std::string globalName(const std::string& localName, int expertRank, int expertRanks) const;

    /// Which expert-parallel rank trains that tensor; nothing if it is no expert's.
    std::optional<int64_t> rankOf(const std::string& globalName, int64_t expertRanks) const;

    fs::path folder;
    std::map<std::string, int> countsByLayer;  // by a name up to the expert's number
};

/// Adds the tensors of every expert file to the rank's table.
Experts addExpertFiles(const ModelRank& rank);

}  // namespace lens::deepspeed
