#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/optimizer_state.h"

namespace lens::deepspeed {

/// The output of DeepSpeed's `ds_to_universal.py`: a folder of whole tensors for each parameter.
class UniversalReader {
public:
    /// Every tensor-parallel rank gets the same, whole masters, which tells the join to leave them be.
    void addMasters(const ModelRank& rank);

private:
    States readStates(const ModelRank& rank, const NamedShape& member) const;

    std::unordered_map<std::string, States> states_;
    std::optional<std::vector<OptimizerGroup>> groups_;
    LossPtr scrambled_;
};

}  // namespace lens::deepspeed
