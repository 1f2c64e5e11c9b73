#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "core/base/finding.h"
#include "core/remote/wire/frame.h"

namespace lens::remote {

/// Hands frames from the thread that reads a link to the threads that wait for them, by their numbers.
class Inboxes {
public:
    void open(uint32_t number);
    void remove(uint32_t number);

    /// Waits while that inbox is full, which slows the sender down. A frame that nobody waits for is dropped.
    void deliver(Frame frame);
    /// Nothing if the stop comes first. Once all are closed and this one is empty, it throws the reason.
    std::optional<Frame> take(uint32_t number, const std::stop_token& stop);

    /// Whether the other end has given up, and nobody has taken that frame yet.
    bool holdsFailure(uint32_t number);

    /// That question was cancelled, and its outcome is waited for.
    void noteCancel(uint32_t number);
    bool awaitsCancel();

    /// Only the first reason counts; false for a later one.
    bool closeAll(Finding reason);
    std::optional<Finding> closure();

private:
    struct Inbox {
        std::deque<Frame> frames;
        size_t bytes = 0;
        bool isCancelled = false;
    };

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::map<uint32_t, Inbox> inboxes_;
    std::optional<Finding> closure_;
};

}  // namespace lens::remote
