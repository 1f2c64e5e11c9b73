#pragma once

#include <string>

#include "core/analysis/diff.h"

namespace lens::cli {

/// Scripts depend on these fields: add to them, but never rename or remove one.
std::string inspectionAsJson(const Checkpoint& checkpoint);
std::string checkAsJson(const Checkpoint& checkpoint, const Findings& findings);
std::string diffAsJson(const Diff& diff);

}  // namespace lens::cli
