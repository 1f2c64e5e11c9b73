#pragma once

#include "core/values/export_options.h"
#include "ui/export/export_request.h"

namespace lens::ui {

/// The `shardlens-cli export` command that does the same, for a POSIX shell.
std::string commandLineFor(const fs::path& checkpoint, const OpenOptions& open, const ExportOptions& options,
                           const std::string& program = "shardlens-cli");

/// The same for several steps.
std::string commandLineFor(const TickedSteps& ticked, bool averages, const ExportOptions& options,
                           const std::string& program);

}  // namespace lens::ui
