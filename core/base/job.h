#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "core/base/thread_pool.h"

namespace lens {

struct Progress {
    std::string activity;
    int64_t doneBytes = 0;
    int64_t totalBytes = 0;
    double seconds = 0;  // since the phase began

    /// The part of the whole job that this phase covers, if the job has said what is to come.
    struct Share {
        double from = 0;
        double to = 0;
    };
    std::optional<Share> share;

    bool isMeasurable() const { return totalBytes > 0 || share; }
    /// Of the whole job if that is known, and else of the phase.
    double fraction() const;

    /// "64 % · 1.10 GB/s · 0.8 s left".
    std::string describe() const;
};

/// What a long operation needs from its caller: a stop signal, a place for progress, and threads.
class Job {
public:
    /// Called on any of the job's threads, one call at a time, at most every few hundredths of a second.
    using Listener = std::function<void(const Progress&)>;

    /// With no thread count, the job uses every core that the process may run on.
    explicit Job(std::stop_token stop = {}, Listener listener = {}, int threads = 0);

    int threads() const { return threads_; }
    /// As given: zero leaves the choice to whichever machine does the work.
    int threadsAskedFor() const { return threadsAskedFor_; }
    const std::stop_token& stopToken() const { return stop_; }
    bool isCancelled() const { return stop_.stop_requested(); }
    void throwIfCancelled() const;

    /// Puts the phases from now on onto one bar that never goes back. Each takes its share of what is left of
    /// the bar, against the `bytes` of work that are expected after it.
    void expectLater(int64_t bytes);
    /// Empties that bar, for the next of several pieces of work.
    void startAnew();
    void beginPhase(std::string activity, int64_t totalBytes);
    void setActivity(std::string activity);
    void advance(int64_t bytes);
    /// Passes on the progress of a job in another process.
    void relay(const Progress& progress);

    /// Runs `body(index, worker)` for each index below `count`, started in order, with `worker < threads()`.
    /// Stops at the first exception or cancel, and rethrows it.
    void parallelFor(int64_t count, const std::function<void(int64_t index, int worker)>& body);

private:
    using Clock = std::chrono::steady_clock;

    void report();

    std::stop_token stop_;
    Listener listener_;
    int threadsAskedFor_;
    int threads_;
    std::mutex mutex_;
    Progress progress_;
    std::optional<int64_t> laterBytes_;
    Clock::time_point phaseStart_ = Clock::now();
    Clock::time_point lastReport_;
    ThreadPool pool_;
};

}  // namespace lens
