#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace lens {

/// Threads that start when they are first needed, and then last as long as the pool.
class ThreadPool {
public:
    using Body = std::function<void(int worker)>;

    /// Runs `body`, which must not throw, here as worker 0 and on up to `workers - 1` other threads, and
    /// waits for them. A thread that comes late is not waited for, so any one worker must be able to do all
    /// the work.
    void run(int workers, const Body& body);

private:
    void growTo(int threads);
    void serve(const std::stop_token& stop);

    std::mutex mutex_;
    std::condition_variable_any hasWork_;
    std::condition_variable_any isIdle_;
    const Body* body_ = nullptr;
    int wanted_ = 0;
    int started_ = 0;
    int running_ = 0;
    std::vector<std::jthread> threads_;  // last, so that they end before the rest is destroyed
};

}  // namespace lens
