#pragma once

#include <map>

#include "core/layouts/model_part.h"

namespace lens {

/// The mixture-of-experts layers of one model rank.
class Experts {
public:
    /// Adds the tensors of every expert file to the part's table.
    explicit Experts(const ModelPart& part);

    /// The optimizer numbers the experts of each expert-parallel rank from 0.
    std::string globalName(const std::string& localName, int expertRank, int expertRanks) const;

    /// Which expert-parallel rank trains that tensor; nothing if it is no expert's.
    std::optional<int64_t> rankOf(const std::string& globalName, int64_t expertRanks) const;

private:
    fs::path folder_;
    std::map<std::string, int> countsByLayer_;
};

}  // namespace lens
