#pragma once

#include <vector>

#include "core/values/export_report.h"

namespace lens {

/// What an export can write, for menus and help. The default is first. A universal checkpoint is
/// not among them, as it has a command of its own.
std::vector<FormatInfo> exportFormats();

/// The format that a destination's extension calls for; nothing if it is a folder's name.
std::optional<FormatInfo> formatOfDestination(const fs::path& destination);

/// Throws unless it is a folder's name, which several steps need.
void requireFolderForSteps(const fs::path& destination);

}  // namespace lens
