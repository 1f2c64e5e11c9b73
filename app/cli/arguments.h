#pragma once

#include <optional>

#include "core/values/export_options.h"
#include "core/values/run.h"
#include "core/values/step_choice.h"

namespace lens::cli {

enum ExitStatus { kDone = 0, kFailed = 1, kBadUsage = 2, kInterrupted = 130 };

struct Arguments {
    enum class Command { Inspect, Export, Check, Stats, Diff, History, Serve };

    Command command = Command::Inspect;
    fs::path path;
    OpenOptions open;
    fs::path otherPath;  // of diff

    std::vector<fs::path> exportFolders;  // of history

    std::string remotePrefix;
    bool copyProgram = false;

    bool identify = false;  // of serve
    bool keepMeasures = false;
    bool isForPython = false;

    ExportOptions options;
    std::optional<StepChoice> steps;
    bool average = false;
    int threads = 0;
    bool json = false;
    bool debug = false;
    bool dryRun = false;
};

/// Nothing if it printed the help or the version. Throws for bad usage.
std::optional<Arguments> parseArguments(int argc, const char* const* argv);

}  // namespace lens::cli
