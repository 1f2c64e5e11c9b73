#pragma once

#include "core/values/history.h"

namespace lens {

/// Each weight that jumped, at the first step that shows it. docs/runs.md has the rule.
std::vector<RunFinding> findJumps(const History& history);

}  // namespace lens
