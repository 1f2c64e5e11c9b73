#pragma once

#include <QString>

#include "core/base/finding.h"

namespace lens::ui {

/// The finding's message, and under it the controls that would help, but for those that stand beside it as
/// buttons.
QString messageWithControls(const Finding& finding, const std::vector<Remedy>& onButtons = {});

/// What stands in place of a tensor's picture or figures.
QString headlineOfUnshown(const Finding& fault);

}  // namespace lens::ui
