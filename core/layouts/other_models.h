#pragma once

#include "core/layouts/steps.h"

namespace lens {

/// Tells of the models that one save keeps in files or folders of their own, beside the one that was opened.
Findings findingsOfOtherModels(const Location& location, IsStep isStep, bool wasChosen);

}  // namespace lens
