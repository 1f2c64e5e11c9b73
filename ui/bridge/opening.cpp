#include "ui/bridge/opening.h"

#include "core/base/error.h"

namespace lens::ui {
namespace {

/// None unless the path is a run's own folder.
std::vector<RunStep> stepsInFolder(Service& service, const SaveAddress& address, Job& job) {
    if (!address.options.tag.empty()) return {};
    try {
        const RunLocation location = service.locateRun(address.path, address.options, job);
        if (!location.only.empty() || !service.areSame(address.path, location.folder, job)) return {};
        return service.listRun(location, job).steps;
    } catch (const Error&) {
        return {};
    }
}

/// Null if it cannot be opened.
OpenCheckpointPtr openStepIfPossible(const ServicePtr& service, const RunStep& step, Job& job) {
    try {
        return OpenCheckpoint::open(service, step.save.path, step.save.options, job);
    } catch (const Error& error) {
        if (isOfConnection(error.code())) throw;
        return nullptr;
    }
}

std::optional<Opening> openBeforeLast(const ServicePtr& service, const std::vector<RunStep>& steps,
                                      Finding fault, Job& job) {
    if (steps.back().isInProgress)
        fault = {Code::InProgress, fmt::format("{} is still being written.", steps.back().name)};
    for (size_t place = steps.size() - 1; place-- > 0;) {
        if (OpenCheckpointPtr step = openStepIfPossible(service, steps[place], job))
            return Opening{Document::load(std::move(step), job), std::move(fault)};
    }
    return std::nullopt;
}

bool mayBeUnfinished(const CheckpointInfo& info) {
    return !info.facts.isTrainingState || countOf(info.findings, Severity::Note) < std::ssize(info.findings);
}

Opening openingAfter(const Error& failure, const ServicePtr& service, const SaveAddress& address, Job& job) {
    const std::vector<RunStep> steps = stepsInFolder(*service, address, job);
    const bool hasRemedy = !failure.finding().remedies.empty() || failure.code() == Code::System;
    if (!steps.empty() &&
        (steps.back().isInProgress || (!hasRemedy && !openStepIfPossible(service, steps.back(), job)))) {
        if (auto opening = openBeforeLast(service, steps, failure.finding(), job)) return std::move(*opening);
    }
    if (steps.empty() && failure.code() == Code::NoCheckpoint) {
        if (auto runs = service->findRuns(address.path, job); !runs.empty()) return {.runs = std::move(runs)};
    }
    throw Error(failure);
}

}  // namespace

Opening Opening::of(const ServicePtr& service, const SaveAddress& address, Job& job) {
    OpenCheckpointPtr checkpoint;
    try {
        checkpoint = OpenCheckpoint::open(service, address.path, address.options, job);
    } catch (const Error& failure) {
        if (isOfConnection(failure.code())) throw;
        return openingAfter(failure, service, address, job);
    }
    // The search for a checkpoint prefers some kinds of run to others.
    if (holds(checkpoint->info().findings, Code::ChoseSave) && address.options.tag.empty()) {
        if (auto runs = service->findRuns(address.path, job); runs.size() > 1)
            return {.runs = std::move(runs)};
    }
    const std::vector<RunStep> steps =
        mayBeUnfinished(checkpoint->info()) ? stepsInFolder(*service, address, job) : std::vector<RunStep>();
    if (!steps.empty() && steps.back().isInProgress) {
        if (auto opening = openBeforeLast(service, steps, {Code::InProgress, {}}, job))
            return std::move(*opening);
    }
    return {Document::load(std::move(checkpoint), job)};
}

}  // namespace lens::ui
