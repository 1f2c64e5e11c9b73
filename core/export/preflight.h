#pragma once

#include "core/export/plan.h"

namespace lens {

/// Reads what must be read before these shards can be trusted: the CRCs under `verify`, the proof of masters
/// that no file names, and copies that other ranks keep. Throws, or adds a warning.
void runPreflight(const ExportPlan& plan, const std::vector<const Shard*>& shards, Job& job,
                  Findings& findings);

}  // namespace lens
