#pragma once

#include "core/transform/target_model.h"

namespace lens {

/// Adds the base's tensors that a run without its frozen parameters lacks.
Transform fillFromBase(const TargetModel& model);

/// Decides the class by the finished names. If that is another than the config's, the config is told, and
/// what only the base's class had goes.
/// `task` is how the name of the trained class is known to end, or empty.
void settleClass(TargetModel& model, std::string_view task, Draft& draft);

/// Gives the config the number of labels that was trained, and with `mayHaveNewTokens` the vocabulary.
void settleSizes(TargetModel& model, bool mayHaveNewTokens, Draft& draft);

/// Keeps in fp32 what the model does when it is loaded in that dtype.
Transform keepPrecise(const ArchitecturePtr& architecture, DType dtype);

}  // namespace lens
