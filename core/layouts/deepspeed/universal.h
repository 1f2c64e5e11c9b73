#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "core/layouts/deepspeed/model_rank.h"
#include "core/layouts/deepspeed/optimizer_state.h"

namespace lens::deepspeed {

/// The output of DeepSpeed's `ds_to_universal.py`: a folder of whole tensors for each parameter.
class UniversalReader {
public:
    void addMasters(const ModelRank& rank);

private:
    struct Parameter {
        std::vector<Shape> sliceShapes;  // by tensor-parallel rank
        std::vector<States> states;      // the same; empty until read
    };

    void survey(const ModelRank& rank);
    void readSettings(const ModelRank& rank, const fs::path& file);
    std::vector<States> readStates(const ModelRank& rank, const std::string& name,
                                   const std::vector<Shape>& shapes) const;

    std::unordered_map<std::string, Parameter> parameters_;
    std::vector<OptimizerGroup> groups_;
    std::vector<SourcePtr> firstShards_;  // from stage 3: the first rank's share of each sub-group
    LossPtr scrambled_;
};

}  // namespace lens::deepspeed
