#pragma once

#include <algorithm>

#include "core/service/open_checkpoint.h"
#include "ui/bridge/settings.h"

namespace lens::ui {

struct TickedSteps {
    RunLocation run;
    std::vector<RunStep> steps;  // oldest first
    std::string argument;        // that chooses them on the command line
    Findings discoveries;
};

/// What the export dialog starts from.
struct ExportRequest {
    /// The ticked step that `checkpoint` is.
    const RunStep& shownStep() const {
        return *std::ranges::find(ticked.steps, checkpoint->info().location.given,
                                  [](const RunStep& step) { return step.save.path; });
    }

    OpenCheckpointPtr checkpoint;        // of several steps, the newest sound one
    TickedSteps ticked;                  // with none, it is of that checkpoint alone
    std::vector<std::string> selection;  // with none, every tensor
    fs::path destination;                // for the whole model as it was trained; other things get a suffix
    ExportHabits habits;
    Findings discoveries;  // what reading the weights, or a check, has found
    std::string program;   // how a shell reaches the command line
    std::string remotePrefix;
    bool isUniversal = false;  // a checkpoint to resume from is wanted, and no model
};

}  // namespace lens::ui
