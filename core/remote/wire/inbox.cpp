#include "core/remote/wire/inbox.h"

#include <algorithm>

#include "core/base/error.h"

namespace lens::remote {
namespace {

size_t memoryOf(const Frame& frame) {
    return sizeof frame + frame.payload.size();
}

}  // namespace

void Inboxes::open(uint32_t number) {
    const std::scoped_lock lock(mutex_);
    inboxes_.try_emplace(number);
}

void Inboxes::remove(uint32_t number) {
    const std::scoped_lock lock(mutex_);
    inboxes_.erase(number);
    changed_.notify_all();
}

void Inboxes::deliver(Frame frame) {
    constexpr size_t kFull = 4 << 20;
    std::unique_lock lock(mutex_);
    const auto isUnwanted = [&] { return closure_ || !inboxes_.contains(frame.number); };
    changed_.wait(lock, [&] { return isUnwanted() || inboxes_[frame.number].bytes < kFull; });
    if (isUnwanted()) return;
    Inbox& inbox = inboxes_[frame.number];
    inbox.bytes += memoryOf(frame);
    inbox.frames.push_back(std::move(frame));
    changed_.notify_all();
}

std::optional<Frame> Inboxes::take(uint32_t number, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    Inbox& inbox = inboxes_[number];
    changed_.wait(lock, stop, [&] { return closure_ || !inbox.frames.empty(); });
    if (stop.stop_requested()) return std::nullopt;
    if (inbox.frames.empty()) throw Error(*closure_);
    Frame frame = std::move(inbox.frames.front());
    inbox.frames.pop_front();
    inbox.bytes -= memoryOf(frame);
    changed_.notify_all();
    return frame;
}

bool Inboxes::holdsFailure(uint32_t number) {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(inboxes_[number].frames, [](const Frame& frame) {
        return frame.kind == Frame::Kind::Failure || frame.kind == Frame::Kind::Cancelled;
    });
}

void Inboxes::noteCancel(uint32_t number) {
    const std::scoped_lock lock(mutex_);
    inboxes_[number].isCancelled = true;
}

bool Inboxes::awaitsCancel() {
    const std::scoped_lock lock(mutex_);
    return std::ranges::any_of(inboxes_, [](const auto& entry) { return entry.second.isCancelled; });
}

bool Inboxes::closeAll(Finding reason) {
    const std::scoped_lock lock(mutex_);
    if (closure_) return false;
    closure_ = std::move(reason);
    changed_.notify_all();
    return true;
}

std::optional<Finding> Inboxes::closure() {
    const std::scoped_lock lock(mutex_);
    return closure_;
}

}  // namespace lens::remote
