#pragma once

#include "core/transform/state_dict.h"

namespace lens {

/// One step's tensors, drafted as for an export of its own.
struct StepItems {
    std::string name;  // of the step
    StateDict items;   // each with all that it was made from as its addends
};

/// Gives each floating tensor the mean over the earlier steps and its own, which is `last`. It is summed in
/// fp64 and rounded once, to the item's own dtype or else to `dtype`. Integers and bools stay the last
/// step's. Throws unless the steps match.
Transform averageWith(std::vector<StepItems> earlier, std::string last, DType dtype);

}  // namespace lens
