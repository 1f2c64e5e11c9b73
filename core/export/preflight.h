#pragma once

#include "core/export/plan.h"

namespace lens {

/// Throws if the list of tensors itself may be incomplete.
void refuseIncomplete(const Checkpoint& checkpoint);

/// Proves a master that no file names, and compares the copies that other ranks keep. Throws, or adds a
/// warning.
void proveAndCompare(const Tensor& tensor, Job& job, Findings& findings);

/// Reads what must be read before these shards can be trusted: the above, and under `verify` the CRCs.
void runPreflight(const ExportPlan& plan, const std::vector<const Shard*>& shards, Job& job,
                  Findings& findings);

}  // namespace lens
