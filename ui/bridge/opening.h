#pragma once

#include "ui/bridge/document.h"

namespace lens::ui {

/// What a path leads to: a checkpoint, or else several runs to choose from.
struct Opening {
    /// For a worker. Of a run whose last step is unfinished or cannot be opened, it takes the newest that
    /// can.
    static Opening of(const ServicePtr& service, const SaveAddress& address, Job& job);

    DocumentPtr document;
    std::optional<Finding> passedOver;  // why it is not the last step
    std::vector<RunSummary> runs;
};

}  // namespace lens::ui
