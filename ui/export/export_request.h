#pragma once

#include "core/service/open_checkpoint.h"
#include "ui/bridge/settings.h"

namespace lens::ui {

/// What the export dialog starts from.
struct ExportRequest {
    OpenCheckpointPtr checkpoint;
    std::vector<std::string> selection;  // with none, every tensor
    fs::path destination;                // for the whole model as it was trained; other things get a suffix
    ExportHabits habits;
    Findings discoveries;  // what reading the weights, or a check, has found
    std::string program;   // how a shell reaches the command line
};

}  // namespace lens::ui
