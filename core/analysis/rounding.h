// What an export's dtype costs, before anything is written.

#pragma once

#include "core/base/job.h"
#include "core/model/checkpoint.h"
#include "core/values/overview.h"

namespace lens {

/// The weights as a reader of such an export gets them. Throws if the checkpoint cannot be exported so.
SourcePtr roundedWeightsOf(const Checkpoint& checkpoint, const std::string& name, Precision precision);

RoundingErrors measureRounding(const Checkpoint& checkpoint, Precision precision, Overview::Effort effort,
                               Job& job);

}  // namespace lens
