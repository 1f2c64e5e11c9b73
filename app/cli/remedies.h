#pragma once

#include "core/base/finding.h"

namespace lens::cli {

/// The finding's message, and under it the flags that would help.
std::string messageWithFlags(const Finding& finding);

}  // namespace lens::cli
