#include "core/base/job.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <system_error>
#include <thread>
#include <vector>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {
namespace {

/// Asks for the affinity mask because a scheduler may grant two cores of a node's hundred.
int usableCores() {
    constexpr int kEnoughForAnyDisk = 32;
    cpu_set_t cores;
    const int count = sched_getaffinity(0, sizeof cores, &cores) == 0
                          ? CPU_COUNT(&cores)
                          : static_cast<int>(std::thread::hardware_concurrency());
    return std::clamp(count, 1, kEnoughForAnyDisk);
}

}  // namespace

double Progress::fraction() const {
    const double ofPhase =
        totalBytes > 0 ? std::min(1.0, static_cast<double>(doneBytes) / static_cast<double>(totalBytes)) : 0;
    return share ? std::lerp(share->from, share->to, ofPhase) : ofPhase;
}

std::string Progress::describe() const {
    if (!isMeasurable()) return {};
    std::string text = fmt::format("{} %", static_cast<int>(fraction() * 100));
    const double gained = fraction() - (share ? share->from : 0);
    if (gained > 0 && seconds > 0) {
        const double speed = static_cast<double>(doneBytes) / seconds;
        const double left = seconds * (1 - fraction()) / gained;
        text +=
            fmt::format(" · {}/s · {} left", formatBytes(static_cast<int64_t>(speed)), formatDuration(left));
    }
    return text;
}

Job::Job(std::stop_token stop, Listener listener, int threads)
    : stop_(std::move(stop)),
      listener_(std::move(listener)),
      threadsAskedFor_(threads),
      threads_(threads > 0 ? threads : usableCores()) {}

void Job::throwIfCancelled() const {
    if (isCancelled()) throw Cancelled();
}

void Job::expectLater(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    laterBytes_ = bytes;
}

void Job::startAnew() {
    const std::scoped_lock lock(mutex_);
    laterBytes_.reset();
    progress_ = {};
}

void Job::beginPhase(std::string activity, int64_t totalBytes) {
    throwIfCancelled();
    const std::scoped_lock lock(mutex_);
    const double reached = progress_.share ? progress_.fraction() : 0;
    progress_ = {.activity = std::move(activity), .totalBytes = totalBytes};
    if (laterBytes_) {
        const double ofRest = static_cast<double>(totalBytes) /
                              static_cast<double>(std::max<int64_t>(totalBytes + *laterBytes_, 1));
        progress_.share = {reached, std::lerp(reached, 1.0, ofRest)};
    }
    phaseStart_ = Clock::now();
    report();
}

void Job::setActivity(std::string activity) {
    const std::scoped_lock lock(mutex_);
    progress_.activity = std::move(activity);
    report();
}

void Job::advance(int64_t bytes) {
    if (!listener_) return;
    constexpr auto kInterval = std::chrono::milliseconds(50);
    const std::scoped_lock lock(mutex_);
    progress_.doneBytes += bytes;
    if (progress_.doneBytes == progress_.totalBytes || Clock::now() - lastReport_ >= kInterval) report();
}

void Job::relay(const Progress& progress) {
    const std::scoped_lock lock(mutex_);
    if (listener_) listener_(progress);
}

void Job::report() {
    lastReport_ = Clock::now();
    progress_.seconds = std::chrono::duration<double>(lastReport_ - phaseStart_).count();
    if (listener_) listener_(progress_);
}

void Job::parallelFor(int64_t count, const std::function<void(int64_t, int)>& body) {
    std::atomic<int64_t> next = 0;
    std::atomic<bool> failed = false;
    std::exception_ptr failure;
    const auto work = [&](int worker) {
        try {
            for (int64_t index = next++; index < count && !failed; index = next++) {
                throwIfCancelled();
                body(index, worker);
            }
        } catch (...) {
            if (!failed.exchange(true)) failure = std::current_exception();
        }
    };
    pool_.run(static_cast<int>(std::min<int64_t>(threads_, count)), work);
    if (failure) std::rethrow_exception(failure);
}

}  // namespace lens
