#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/formats/model_config.h"
#include "core/layouts/deepspeed/saved_run.h"
#include "core/model/tensor.h"

namespace lens::deepspeed {

/// What each tensor-parallel rank has of one tensor.
using Slices = std::vector<SourcePtr>;

/// A model under tensor parallelism, before it is joined.
struct SplitModel {
    /// The masters' slices, or the 16-bit copy's where a converter has joined the masters already. Empty if a
    /// rank has none.
    Slices slicesOf(const std::string& name) const;

    const SavedRun& run;
    std::vector<TensorTable> ranks;
    ModelSizes sizes;  // empty without a config.json
};

/// The sum of the slices' sizes on an axis. A slice without that axis adds nothing.
int64_t totalAlong(const Slices& slices, size_t axis);

/// Of "a.q_proj.bias", "a.q_proj.weight". Empty for what is no bias.
std::string weightOfBias(const std::string& name);

/// Of "a.q_proj.weight" and "o_proj", "a.o_proj.weight".
std::string siblingWeight(const std::string& name, std::string_view module);

}  // namespace lens::deepspeed
