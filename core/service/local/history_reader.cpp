#include "core/service/local/history_reader.h"

#include <chrono>

#include "core/analysis/health/jumps.h"
#include "core/analysis/overview.h"
#include "core/analysis/step_trace.h"
#include "core/base/error.h"
#include "core/export/known_exports.h"
#include "core/layouts/open.h"

namespace lens {
namespace {

void gatherFindings(History& history) {
    history.findings = findJumps(history);
    for (size_t step = 0; step < history.steps.size(); ++step) {
        for (const Finding& fault : history.steps[step] ? history.steps[step]->faults : Findings())
            history.findings.push_back({fault, step});
    }
    history.findings.insert(history.findings.end(), history.run.findings.begin(), history.run.findings.end());
}

class HistoryReader {
public:
    HistoryReader(History& history, Overview::Effort effort, const MeasureCache& cache, Job& job)
        : history_(history), effort_(effort), cache_(cache), job_(job), tracer_(history.tensors) {}

    /// In the order of the steps. False if the history had it already.
    bool read(size_t place) {
        const bool wasKnown = isKnown(place);
        CheckpointPtr checkpoint;
        if (!wasKnown)
            history_.steps[place] = std::make_shared<const StepTrace>(traceOrGap(place, checkpoint));
        if (history_.steps[place]->basis != StepTrace::Basis::Gap) {
            before_ = place;
            earlier_ = std::move(checkpoint);
        }
        return !wasKnown;
    }

private:
    bool isKnown(size_t place) const {
        const StepTrace* trace = history_.steps[place].get();
        if (trace == nullptr) return false;
        if (holds(trace->faults, Code::Checksum)) return true;  // which samples would miss
        const auto needed =
            effort_ == Overview::Effort::Exact ? StepTrace::Basis::Whole : StepTrace::Basis::Sample;
        return trace->basis >= needed &&
               trace->stampOfCompared == (before_ ? history_.run.steps[*before_].stamp : 0);
    }

    StepTrace traceOrGap(size_t place, CheckpointPtr& checkpoint) {
        const RunStep& step = history_.run.steps[place];
        if (step.isInProgress) return {};
        try {
            checkpoint = openCheckpoint(step.save.path, step.save.options, job_);
            if (Findings faults = faultsOfWholeStep(*checkpoint); !faults.empty())
                return {.faults = std::move(faults)};
            return traceBesideEarlier(place, *checkpoint);
        } catch (const Error& error) {
            return {.faults = {error.finding()}};
        }
    }

    /// A trainer may delete the step before at any moment, which is no fault of this one.
    StepTrace traceBesideEarlier(size_t place, const Checkpoint& checkpoint) {
        if (!before_) return trace(place, checkpoint, nullptr);
        const RunStep& before = history_.run.steps[*before_];
        try {
            if (!earlier_) earlier_ = openCheckpoint(before.save.path, before.save.options, job_);
            StepTrace compared = trace(place, checkpoint, earlier_.get());
            compared.comparedWith = before.name;
            compared.stampOfCompared = before.stamp;
            compared.faults = differencesOfSteps(history_.run.steps[place], checkpoint, *earlier_);
            return compared;
        } catch (const Error& error) {
            if (error.code() == Code::Checksum) throw;
            return trace(place, checkpoint, nullptr);
        }
    }

    StepTrace trace(size_t place, const Checkpoint& checkpoint, const Checkpoint* earlier) {
        const RunStep& step = history_.run.steps[place];
        std::optional<Movement> movement = cachedMovement(checkpoint, earlier);
        const bool isExact = movement || effort_ == Overview::Effort::Exact;
        if (!movement)
            movement =
                isExact ? exactMovement(place, checkpoint, earlier) : sampledMovement(checkpoint, earlier);

        StepTrace made = tracer_.traceOf(step, checkpoint, *movement,
                                         earlier != nullptr ? history_.steps[*before_].get() : nullptr, job_);
        // A change is over the earlier norm, and no more exact than that.
        const bool restsOnSamples =
            earlier != nullptr && history_.steps[*before_]->basis != StepTrace::Basis::Whole;
        made.basis = isExact && !restsOnSamples ? StepTrace::Basis::Whole : StepTrace::Basis::Sample;
        return made;
    }

    /// Distances are kept only of a step whose checksums were right. Those from itself serve once it is the
    /// first.
    std::optional<Movement> cachedMovement(const Checkpoint& later, const Checkpoint* earlier) const {
        auto distances = cache_.findDistances(later, earlier != nullptr ? *earlier : later);
        auto measures = distances ? cache_.find(later) : std::nullopt;
        if (!measures) return std::nullopt;
        return Movement{std::move(*measures), std::move(*distances)};
    }

    Movement sampledMovement(const Checkpoint& later, const Checkpoint* earlier) {
        auto measures = cache_.find(later);
        return {measures ? std::move(*measures) : sampleTensors(later, job_),
                sampleDistances(later, earlier, job_)};
    }

    Movement exactMovement(size_t place, const Checkpoint& later, const Checkpoint* earlier) {
        int64_t bytes = 0;
        for (const Tensor& tensor : later.tensors) bytes += tensor.isAlias() ? 0 : tensor.weights().bytes();
        job_.expectLater(bytes * static_cast<int64_t>(history_.steps.size() - 1 - place));
        Movement movement =
            measureProvenMovement(later, earlier, "Reading " + history_.run.steps[place].name, job_);
        if (earlier != nullptr) earlier->verifyUnchanged();
        cache_.keep(later, movement.measures);
        cache_.keepDistances(later, later, Distances(later.tensors.size()));
        if (earlier != nullptr) cache_.keepDistances(later, *earlier, movement.distances);
        return movement;
    }

    History& history_;
    Overview::Effort effort_;
    const MeasureCache& cache_;
    Job& job_;
    StepTracer tracer_;
    std::optional<size_t> before_;  // the last step that was no gap
    CheckpointPtr earlier_;         // that step, once it was opened
};

}  // namespace

History readHistory(History known, Overview::Effort effort, const MeasureCache& cache, Job& job,
                    const HistoryListener& listener) {
    using Clock = std::chrono::steady_clock;
    constexpr std::chrono::milliseconds kBetweenReports(250);
    History history = std::move(known);
    HistoryReader reader(history, effort, cache, job);
    Clock::time_point nextReport;
    for (size_t place = 0; place < history.steps.size(); ++place) {
        if (!reader.read(place) || !listener || Clock::now() < nextReport) continue;
        gatherFindings(history);
        listener(history);
        nextReport = Clock::now() + kBetweenReports;
    }
    gatherFindings(history);
    if (effort == Overview::Effort::Exact) confirmExports(history, job);
    return history;
}

}  // namespace lens
