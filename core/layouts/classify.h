#pragma once

#include "core/layouts/model_part.h"

namespace lens {

/// Tells parameters, frozen parameters and buffers apart, once the masters of all stages are in the table.
/// `mastersAreNamed`: every trained parameter has a master, so that one without is frozen.
void classify(TensorTable& table, const std::vector<const ModelFile*>& stages, bool mastersAreNamed);

/// Removes names for which no data was saved, and says so.
void dropUnsaved(const ModelPart& part, bool isFirstRanksFile);

/// Says which parameters exist only in 16 bits.
void reportPrecision(Reading& reading);

}  // namespace lens
