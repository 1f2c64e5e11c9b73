// Each step has the whole log up to itself, so the newest file usually serves for all. But a run that was
// resumed from an earlier step leaves later steps of the first try behind. So, going backwards, a step's own
// file takes over whenever it was written after the one in use:
//
//     step        4      8      12     16     20
//     written     1st    2nd    6th    4th    5th
//     log of      12     12     12     20     20

#include "core/layouts/run/log.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/trainer_state.h"
#include "core/io/input_file.h"

namespace lens {
namespace {

using Curve = TrainingLog::Curve;

constexpr std::array kCurves{&TrainingLog::loss, &TrainingLog::evaluationLoss, &TrainingLog::gradientNorm,
                             &TrainingLog::learningRate};

/// The points after one step, up to another.
Curve stretchOf(const Curve& curve, int64_t after, int64_t upTo) {
    return {std::ranges::upper_bound(curve, after, {}, &TrainingLog::Point::step),
            std::ranges::upper_bound(curve, upTo, {}, &TrainingLog::Point::step)};
}

class LogReader {
public:
    explicit LogReader(Run& run) : run_(run), stretches_(run.steps.size()) {}

    void read(Job& job) {
        offer(run_.location.folder);  // a Trainer may leave one there when it ends
        std::vector<std::optional<std::string>> faults(run_.steps.size());
        for (size_t place = run_.steps.size(); place-- > 0;) {
            job.throwIfCancelled();
            const RunStep& step = run_.steps[place];
            if (!step.number || step.isInProgress || step.isFile) continue;
            if (state_ && state_->step < *step.number) state_.reset();
            faults[place] = offer(step.root);
            if (state_ && state_->step >= *step.number) takeStretch(place);
        }
        for (size_t place = 0; place < run_.steps.size(); ++place) {
            if (faults[place] && hasAnyFile_) reportFault(place, *faults[place]);
            if (stretches_[place]) appendStretch(place, *stretches_[place]);
        }
    }

private:
    /// Takes a folder's file if it is the newer one. Returns what is wrong with it.
    std::optional<std::string> offer(const fs::path& folder) {
        const fs::path file = folder / kTrainerStateFile;
        try {
            const std::optional<FileIdentity> identity = FileIdentity::of(file);
            if (!identity) return fmt::format("{} has no {}.", folder.filename().string(), kTrainerStateFile);
            hasAnyFile_ = hasAnyFile_ || folder != run_.location.folder;
            if (state_ && identity->modifiedNs <= writtenNs_) return std::nullopt;
            state_ = TrainerState::read(file);
            writtenNs_ = identity->modifiedNs;
            if (bestStep_.empty()) bestStep_ = state_->bestStep;
            return std::nullopt;
        } catch (const Error& error) {
            return error.what();
        }
    }

    void takeStretch(size_t place) {
        const int64_t upTo = *run_.steps[place].number;
        const int64_t after = place > 0 ? run_.steps[place - 1].number.value_or(upTo - 1) : -1;
        TrainingLog& stretch = stretches_[place].emplace();
        for (const auto curve : kCurves)
            stretch.*curve = stretchOf(state_->log.*curve, std::min(after, upTo), upTo);
    }

    void appendStretch(size_t place, const TrainingLog& stretch) {
        RunStep& step = run_.steps[place];
        step.isBest = step.name == bestStep_;
        if (!stretch.loss.empty()) step.loss = stretch.loss.back().value;
        for (const auto curve : kCurves) {
            Curve& whole = run_.log.*curve;
            whole.insert(whole.end(), (stretch.*curve).begin(), (stretch.*curve).end());
        }
        const auto odd =
            std::ranges::find_if(stretch.loss, [](auto point) { return !std::isfinite(point.value); });
        if (odd == stretch.loss.end() || std::exchange(hasToldOfNan_, true)) return;
        const std::string message =
            fmt::format("The logged loss is NaN or Inf, first at step {}.", formatExact(odd->step));
        run_.findings.push_back({{Code::LogGap, message}, place});
    }

    void reportFault(size_t place, const std::string& fault) {
        const std::string_view outcome =
            stretches_[place] ? "Its part of the log is from a later file." : "The log has a gap there.";
        const fs::path file = run_.steps[place].root / kTrainerStateFile;
        run_.findings.push_back({{Code::LogGap, fmt::format("{} {}", fault, outcome), file}, place});
    }

    Run& run_;
    std::vector<std::optional<TrainingLog>> stretches_;  // for each step, since the one before
    std::optional<TrainerState> state_;
    int64_t writtenNs_ = 0;
    std::string bestStep_;
    bool hasAnyFile_ = false;
    bool hasToldOfNan_ = false;
};

}  // namespace

void addTrainingLog(Run& run, Job& job) {
    LogReader(run).read(job);
}

}  // namespace lens
