#pragma once

#include "core/values/export_options.h"
#include "core/values/run.h"

namespace lens::ui {

/// The `shardlens-cli export` command that does the same, for a POSIX shell.
std::string commandLineFor(const fs::path& checkpoint, const OpenOptions& open, const ExportOptions& options,
                           const std::string& program = "shardlens-cli");

}  // namespace lens::ui
