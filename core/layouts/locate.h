#pragma once

#include <string>

#include "core/layouts/family.h"
#include "core/values/run.h"

namespace lens {

struct Located {
    const Family* family = nullptr;
    Location location;
    Findings findings;  // of choices that the user might not expect
};

/// Resolves whatever a user would point at: a run, a step, or any of their files. `tag` may be empty.
Located locate(const fs::path& given, const std::string& tag);

}  // namespace lens
