#pragma once

#include "core/layouts/steps.h"

namespace lens {

/// The folders in `folder` that lead to steps of training; failing that, those that lead to weights.
std::vector<std::string> foldersLeadingToSaves(const fs::path& folder, IsStep isStep);

}  // namespace lens
