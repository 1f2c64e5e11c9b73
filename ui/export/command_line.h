// What the window does, as text that does the same: a command for a POSIX shell, or a few lines of Python.

#pragma once

#include "core/values/export_options.h"
#include "ui/export/export_request.h"

namespace lens::ui {

/// A checkpoint, and how its host is reached.
struct Origin {
    fs::path path;
    OpenOptions options;
    std::string remotePrefix;
};

struct ExportCall {
    static ExportCall of(const ExportRequest& request, ExportOptions options, bool averages);

    Origin origin;
    ExportOptions options;
    std::string steps;  // empty for the checkpoint alone
    bool averages = false;
};

std::string commandLineFor(const ExportCall& call, const std::string& program = "shardlens-cli");
std::string pythonFor(const ExportCall& call);
/// Reads that state of those tensors into torch.
std::string pythonFor(const Origin& origin, const std::vector<std::string>& names, State state);

}  // namespace lens::ui
