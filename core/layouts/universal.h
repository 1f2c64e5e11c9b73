#pragma once

#include "core/layouts/model_part.h"
#include "core/layouts/optimizer_state.h"

namespace lens {

/// The output of DeepSpeed's `ds_to_universal.py`: a folder of whole tensors for each parameter.
class UniversalReader {
public:
    static bool recognizes(const fs::path& tagFolder);

    /// Every tensor-parallel rank gets the same, whole masters, which tells the join to leave them be.
    void addMasters(const ModelPart& part);

private:
    const States& statesOf(const ModelPart& part, const NamedShape& member);

    std::unordered_map<std::string, States> states_;
    std::optional<std::vector<OptimizerGroup>> groups_;
    LossPtr scrambled_;
};

}  // namespace lens
