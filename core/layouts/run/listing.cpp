#include "core/layouts/run/listing.h"

#include <re2/re2.h>

#include <algorithm>
#include <chrono>
#include <limits>

#include "core/base/text.h"
#include "core/formats/trainer_state.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/io/tree_size.h"
#include "core/layouts/open.h"
#include "core/layouts/run/folder.h"
#include "core/layouts/run/log.h"
#include "core/layouts/runs.h"
#include "core/layouts/steps.h"
#include "core/model/identity.h"

namespace lens {
namespace {

/// Null if it cannot be opened.
CheckpointPtr openIfPossible(const RunStep& step, Job& job) {
    try {
        return openCheckpoint(step.save.path, step.save.options, job);
    } catch (const Error&) {
        return nullptr;
    }
}

/// The tag in a folder's `latest`; empty if it has none.
std::string latestIn(const fs::path& folder) {
    try {
        return isFile(folder / kLatestFile) ? std::string(trim(readTextFile(folder / kLatestFile)))
                                            : latestIterationIn(folder);
    } catch (const Error&) {
        return {};
    }
}

/// Without DeepSpeed, diffusers' scripts save unet/ and unet_ema/, and no weights beside them.
fs::path trainedModelIn(const fs::path& root) {
    try {
        if (nameExists(root / kLatestFile)) return root;
        for (const std::string& name : listFolder(root)) {
            if (isFolder(root / name) && isFolder(root / (name + "_ema"))) return root / name;
        }
    } catch (const Error&) {
        return root;  // opening it says why it cannot be listed
    }
    return root;
}

RunStep stepCalled(const std::string& name, const RunLocation& run, Job& job) {
    RunStep step{.name = name, .root = run.folder / name, .number = stepNamedIn(name)};
    step.save = {run.inner.empty() ? trainedModelIn(step.root) : step.root / run.inner, run.options};
    for (fs::path& folder : step.save.options.alsoFolders) folder /= name;
    step.isFile = !isFolder(step.root);

    const TreeSize size = TreeSize::of(step.root);
    step.bytes = size.bytes;
    step.ownBytes = size.ownBytes;
    step.savedAt = size.modifiedAt;
    step.stamp = size.stamp;

    const CheckpointPtr opened = step.number && run.only.empty() ? nullptr : openIfPossible(step, job);
    if (opened && !step.number) step.number = opened->facts.step;
    if (opened && !run.only.empty()) {  // an index stands for its shards
        step.bytes = 0;
        for (const CheckpointFile& file : opened->files) step.bytes += file.bytes;
    }
    return step;
}

void sortOldestFirst(std::vector<RunStep>& steps) {
    const auto progressOf = [](const RunStep& step) { return progressIn(step.name); };
    const auto hasNumber = [](const RunStep& step) { return step.number.has_value(); };
    const auto hasProgress = [&](const RunStep& step) { return progressOf(step).has_value(); };
    std::ranges::stable_sort(steps, {}, progressOf);
    if (!std::ranges::all_of(steps, hasNumber) && std::ranges::all_of(steps, hasProgress)) return;
    std::ranges::stable_sort(steps, {}, [](const RunStep& step) {
        return std::pair(step.number.value_or(std::numeric_limits<int64_t>::max()), !stepNamedIn(step.name));
    });
}

/// Whether a save is its neighbour again: as a link, a universal conversion, or Lightning's last.ckpt.
bool repeats(const RunStep& step, const RunStep& neighbour, Job& job) {
    if (step.name == neighbour.name + "_universal") return true;
    const bool mayRepeat = step.number && neighbour.number
                               ? step.number == neighbour.number
                               : templateOf(step.name) != templateOf(neighbour.name);
    if (!mayRepeat) return false;
    const CheckpointPtr first = openIfPossible(neighbour, job);
    const CheckpointPtr second = first ? openIfPossible(step, job) : nullptr;
    return second && identityOfWeights(*first, job) == identityOfWeights(*second, job);
}

void leaveOutRepeats(Run& run, Job& job) {
    std::vector<RunStep> kept;
    for (RunStep& step : run.steps) {
        const auto original = std::ranges::find_if(kept, [&](const RunStep& other) {
            const bool isNear = &other == &kept.back() || (step.number && step.number == other.number);
            return isNear && repeats(step, other, job);
        });
        if (original == kept.end()) {
            kept.push_back(std::move(step));
            continue;
        }
        std::error_code isGone;
        if (fs::is_symlink(step.root, isGone)) original->linkedAs.push_back(step.name);
        const std::string message =
            fmt::format("{} has the weights of {}, and is not listed as a step.", step.name, original->name);
        run.findings.push_back({{Code::NotAStep, message, step.root}});
    }
    run.steps = std::move(kept);
}

void noteOtherWeights(Run& run) {
    const std::vector<std::string> others = otherWeightsInRun(run.location.folder);
    if (others.empty()) return;
    const std::string message =
        fmt::format("The run's folder also has weights that are no step of it: {}.", listNames(others));
    run.findings.push_back({{Code::NotAStep, message}});
}

/// It may be the newest step.
void warnOfClosedFolder(Run& run) {
    try {
        requireReadableFolders(run.location.folder);
    } catch (const Error& error) {
        run.findings.push_back({error.finding().asWarning()});
        run.isOrderKnown = false;
    }
}

bool isInKnownOrder(const std::vector<RunStep>& steps) {
    const auto isUnclear = [](const RunStep& earlier, const RunStep& later) {
        if (isOfLaterEpoch(earlier.name, later.name)) return true;
        if (earlier.number && later.number) return earlier.number == later.number;
        if (later.isInProgress || later.name == kLastSave) return false;
        if (earlier.number || later.number) return true;  // a step and an epoch do not compare
        return !progressIn(earlier.name) || progressIn(earlier.name) >= progressIn(later.name);
    };
    const auto isOfLaterRun = [](const RunStep& step) {
        static const RE2 kVersioned(R"(.*-v\d+\.ckpt)");  // Lightning's way of not overwriting a file
        return RE2::FullMatch(step.name, kVersioned);
    };
    return std::ranges::adjacent_find(steps, isUnclear) == steps.end() &&
           std::ranges::none_of(steps, isOfLaterRun);
}

/// Trainers write `latest` or their state when all the weights are on disk. Without either, a last step that
/// was touched lately is unfinished if it does not open cleanly, or has fewer files than the one before.
bool isLastInProgress(const std::vector<RunStep>& steps, Job& job) {
    constexpr std::chrono::minutes kLongestPause(10);
    const RunStep& last = steps.back();
    const auto savedAt = std::chrono::system_clock::from_time_t(last.savedAt);
    if (std::chrono::abs(std::chrono::system_clock::now() - savedAt) > kLongestPause) return false;
    if (last.isLatest || !latestIn(last.root).empty()) return false;

    CheckpointPtr opened;
    try {
        if (isFile(last.root / kTrainerStateFile)) return false;
        opened = openCheckpoint(last.save.path, last.save.options, job);
    } catch (const Error& error) {
        return error.code() != Code::System;  // a folder that is closed to us may well be finished
    }
    if (countOf(opened->findings, Severity::Error) > 0) return true;
    const bool hasAllMasters =
        opened->facts.knowsTraining() && !holds(opened->findings, Code::SixteenBitOnly);
    return !hasAllMasters && steps.size() > 1 &&
           TreeSize::of(last.root).files < TreeSize::of(steps[steps.size() - 2].root).files;
}

}  // namespace

Run listSteps(const RunLocation& location, Job& job) {
    Run run{.location = location};
    const std::string latest = latestIn(location.folder);
    for (const std::string& name :
         location.only.empty() ? savesInRun(location.folder) : std::vector{location.only}) {
        job.throwIfCancelled();
        run.steps.push_back(stepCalled(name, location, job));
        run.steps.back().isLatest =
            !latest.empty() && tidyPath(location.folder / latest) == run.steps.back().root;
    }
    sortOldestFirst(run.steps);
    leaveOutRepeats(run, job);
    if (location.only.empty()) noteOtherWeights(run);
    if (!run.steps.empty() && location.only.empty() && isLastInProgress(run.steps, job)) {
        RunStep& last = run.steps.back();
        last.isInProgress = true;
        const std::string message = fmt::format("{} is still being written.", last.name);
        run.findings.push_back({{Code::InProgress, message, last.root}, run.steps.size() - 1});
    }
    run.isOrderKnown = isInKnownOrder(run.steps);
    if (location.only.empty()) warnOfClosedFolder(run);
    addTrainingLog(run, job);
    if (const int64_t free = freeBytesAt(location.folder); free < std::numeric_limits<int64_t>::max())
        run.freeBytes = free;
    return run;
}

}  // namespace lens
