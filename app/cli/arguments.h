#pragma once

#include <optional>

#include "core/values/export_options.h"
#include "core/values/run.h"

namespace lens::cli {

enum ExitStatus { kDone = 0, kFailed = 1, kBadUsage = 2, kInterrupted = 130 };

struct Arguments {
    enum class Command { Inspect, Export, Check, Stats, Diff };

    Command command = Command::Inspect;
    fs::path path;
    OpenOptions open;
    fs::path otherPath;  // of diff

    ExportOptions options;
    int threads = 0;
    bool json = false;
    bool debug = false;
    bool dryRun = false;
};

/// Nothing if it printed the help or the version. Throws for bad usage.
std::optional<Arguments> parseArguments(int argc, const char* const* argv);

}  // namespace lens::cli
