#include "core/base/thread_pool.h"

#include <system_error>

namespace lens {

void ThreadPool::run(int workers, const Body& body) {
    std::unique_lock lock(mutex_);
    const bool isNested = body_ != nullptr;
    if (workers <= 1 || isNested) {
        lock.unlock();
        return body(0);
    }
    growTo(workers - 1);
    body_ = &body;
    wanted_ = workers;
    started_ = 1;
    lock.unlock();
    hasWork_.notify_all();

    body(0);

    lock.lock();
    wanted_ = 0;
    isIdle_.wait(lock, [this] { return running_ == 0; });
    body_ = nullptr;
}

void ThreadPool::growTo(int threads) {
    try {
        while (std::ssize(threads_) < threads) {
            threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
        }
    } catch (const std::system_error&) {
        // Login nodes cap the number of threads; those that did start share the work.
    }
}

void ThreadPool::serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (hasWork_.wait(lock, stop, [this] { return started_ < wanted_; })) {
        const Body& body = *body_;
        const int worker = started_;
        ++started_;
        ++running_;
        lock.unlock();
        body(worker);
        lock.lock();
        --running_;
        isIdle_.notify_one();
    }
}

}  // namespace lens
