#pragma once

#include <string>

#include "core/values/checkpoint_info.h"
#include "core/values/diff.h"
#include "core/values/history.h"
#include "core/values/overview.h"

namespace lens::cli {

/// Scripts depend on these fields: add to them, but never rename or remove one.
std::string inspectionAsJson(const CheckpointInfo& checkpoint, const std::vector<TensorInfo>& listed);
std::string checkAsJson(const CheckpointInfo& checkpoint, const Findings& findings);
std::string statsAsJson(const CheckpointInfo& checkpoint, const std::vector<TensorInfo>& listed,
                        const Overview& overview);
std::string diffAsJson(const Diff& diff);
std::string historyAsJson(const History& history);

}  // namespace lens::cli
