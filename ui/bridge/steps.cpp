#include "ui/bridge/steps.h"

#include <algorithm>

#include "core/base/error.h"

namespace lens::ui {
namespace {

/// Past the end if the run does not list it.
int64_t placeAmongSteps(const fs::path& path, const Location& location) {
    return std::ranges::find(location.steps, path, &Location::Step::path) - location.steps.begin();
}

/// Null if it is damaged.
OpenCheckpointPtr openIfIntact(const ServicePtr& service, const SaveAddress& save, Job& job) {
    try {
        OpenCheckpointPtr step = OpenCheckpoint::open(service, save.path, save.options, job);
        return countOf(step->info().findings, Severity::Error) == 0 ? step : nullptr;
    } catch (const Error& error) {
        if (isOfConnection(error.code())) throw;
        return nullptr;
    }
}

}  // namespace

fs::path stepBefore(const Location& location) {
    const int64_t place = placeAmongSteps(location.path, location);
    return place > 0 && place < std::ssize(location.steps) ? location.steps[place - 1].path : fs::path();
}

bool areOfOneRun(const Location& a, const Location& b) {
    return a.path == b.path || placeAmongSteps(b.path, a) < std::ssize(a.steps) ||
           (!a.runFolder.empty() && a.runFolder == b.runFolder);
}

OpenCheckpointPtr openNearestIntactStep(const OpenCheckpoint& damaged, Job& job) {
    const Location& location = damaged.info().location;
    const int64_t own = placeAmongSteps(location.path, location);
    for (int64_t distance = 1; distance <= std::ssize(location.steps); ++distance) {
        for (const int64_t place : {own - distance, own + distance}) {
            if (place < 0 || place >= std::ssize(location.steps)) continue;
            const SaveAddress save{location.steps[place].path, damaged.info().openedWith.forAnotherStep()};
            if (OpenCheckpointPtr step = openIfIntact(damaged.sharedService(), save, job)) return step;
        }
    }
    throw Error(Code::NotFound, "Every other step of {} is damaged too. Copy the files again.",
                location.runName());
}

OpenCheckpointPtr openNewestIntactStep(const ServicePtr& service, const std::vector<RunStep>& steps,
                                       Job& job) {
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
        if (OpenCheckpointPtr intact = openIfIntact(service, step->save, job)) return intact;
    }
    return OpenCheckpoint::open(service, steps.back().save.path, steps.back().save.options, job);
}

}  // namespace lens::ui
