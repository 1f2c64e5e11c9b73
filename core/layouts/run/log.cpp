// Each step has the whole log up to itself, so the newest file usually serves for all, and the others need
// not be parsed. But a run that was resumed from an earlier step leaves later steps of the first try behind.
// So, going backwards, a step's own file takes over wherever the one in use does not continue it:
//
//     step      4       8       12       16      20
//     try       1st     1st     2nd      1st     1st
//     log of    12      12      12       20      20

#include "core/layouts/run/log.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/formats/trainer_state.h"
#include "core/io/folder.h"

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

/// The last step at which both have logged a loss, if they disagree on it.
std::optional<int64_t> disagreementOf(const Curve& earlier, const Curve& later) {
    for (auto point = earlier.rbegin(); point != earlier.rend(); ++point) {
        const Curve same = stretchOf(later, point->step - 1, point->step);
        if (same.empty() || !std::isfinite(point->value + same.back().value)) continue;
        return same.back().value != point->value ? std::optional(point->step) : std::nullopt;
    }
    return std::nullopt;
}

class LogReader {
public:
    explicit LogReader(Run& run) : run_(run), stretches_(run.steps.size()), faults_(run.steps.size()) {}

    void read(Job& job) {
        for (size_t place = run_.steps.size(); place-- > 0;) {
            job.throwIfCancelled();
            const RunStep& step = run_.steps[place];
            if (!step.number || step.isInProgress || step.isFile) continue;
            offerFileOf(place);
            if (state_ && state_->step >= *step.number) takeStretch(place);
        }
        for (size_t place = 0; place < run_.steps.size(); ++place) {
            if (!faults_[place].empty() && hasAnyFile_) reportFault(place, faults_[place]);
            if (stretches_[place]) appendStretch(place, *stretches_[place]);
        }
    }

private:
    void offerFileOf(size_t place) {
        const RunStep& step = run_.steps[place];
        const fs::path file = step.root / kTrainerStateFile;
        try {
            if (!nameExists(file)) throw Error(Code::NotFound, "{} has no {}.", step.name, kTrainerStateFile);
            hasAnyFile_ = true;
            if (!state_ || !state_->continues(file)) takeOver(place, TrainerState::read(file));
            oldestOfState_ = place;
        } catch (const Error& error) {
            faults_[place] = error.what();
        }
    }

    void takeOver(size_t place, TrainerState own) {
        if (const auto at = state_ ? disagreementOf(own.log.loss, state_->log.loss) : std::nullopt) {
            RunStep& later = run_.steps[oldestOfState_];
            later.startsAnotherTry = true;
            const std::string message = fmt::format("{} does not continue {}: they logged different losses "
                                                    "for step {}. One of them is left from another try.",
                                                    later.name, run_.steps[place].name, formatExact(*at));
            run_.findings.push_back({{Code::Forked, message}, oldestOfState_});
        }
        if (bestStep_.empty()) bestStep_ = own.bestStep;
        state_ = std::move(own);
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
    std::vector<std::string> faults_;                    // of each step's own file
    std::optional<TrainerState> state_;
    size_t oldestOfState_ = 0;  // the earliest step so far whose log it has
    std::string bestStep_;
    bool hasAnyFile_ = false;
    bool hasToldOfNan_ = false;
};

}  // namespace

void addTrainingLog(Run& run, Job& job) {
    LogReader(run).read(job);
}

}  // namespace lens
