#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>

#include "core/base/thread_pool.h"

namespace lens {

struct Progress {
    std::string activity;
    int64_t doneBytes = 0;
    int64_t totalBytes = 0;
    double seconds = 0;  // since the phase began

    double fraction() const;

    /// "1.60 GB of 2.50 GB · 1.10 GB/s · 0.8 s left".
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
    bool isCancelled() const { return stop_.stop_requested(); }
    void throwIfCancelled() const;

    void beginPhase(std::string activity, int64_t totalBytes);
    void setActivity(std::string activity);
    void advance(int64_t bytes);

    /// Runs `body(index, worker)` for each index below `count`, started in order, with `worker < threads()`.
    /// Stops at the first exception or cancel, and rethrows it.
    void parallelFor(int64_t count, const std::function<void(int64_t index, int worker)>& body);

private:
    using Clock = std::chrono::steady_clock;

    void report();

    std::stop_token stop_;
    Listener listener_;
    int threads_;
    std::mutex mutex_;
    Progress progress_;
    Clock::time_point phaseStart_ = Clock::now();
    Clock::time_point lastReport_;
    ThreadPool pool_;
};

}  // namespace lens
