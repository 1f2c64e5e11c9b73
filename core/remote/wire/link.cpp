#include "core/remote/wire/link.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace lens::remote {
namespace {

enum class Readiness { Ready, TimedOut, Closed };

Readiness waitUntilReady(const Descriptor& pipe, short event, const Descriptor& closing, int milliseconds) {
    std::array<pollfd, 2> watched{{{pipe.get(), event, 0}, {closing.get(), POLLIN, 0}}};
    const auto ready = TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), milliseconds));
    if (ready == 0) return Readiness::TimedOut;
    return ready < 0 || watched[1].revents != 0 ? Readiness::Closed : Readiness::Ready;
}

}  // namespace

Link::Link(Descriptor input, Descriptor output)
    : input_(std::move(input)), output_(std::move(output)), closing_(::eventfd(0, EFD_CLOEXEC)) {
    if (!closing_ || ::fcntl(output_.get(), F_SETFL, O_NONBLOCK) != 0)
        throwSystemError("set up", "a connection");
    writer_ = std::jthread([this] { writeUntilClosed(); });
}

void Link::startPulse() {
    {
        const std::scoped_lock lock(mutex_);
        hasPulse_ = true;
    }
    send({Frame::Kind::Pulse});
}

void Link::close() {
    ::eventfd_write(closing_.get(), 1);
    stopWriting();
}

Link::Heard Link::listen(std::optional<Duration> patience) {
    const Readiness readiness =
        waitUntilReady(input_, POLLIN, closing_, patience ? static_cast<int>(patience->count()) : -1);
    if (readiness != Readiness::Ready) return readiness == Readiness::TimedOut ? Heard::Nothing : Heard::End;

    constexpr size_t kAtOnce = 64 << 10;
    heard_.erase(0, std::exchange(taken_, 0));
    const size_t before = heard_.size();
    heard_.resize(before + kAtOnce);
    const ssize_t got = TEMP_FAILURE_RETRY(::read(input_.get(), heard_.data() + before, kAtOnce));
    const bool isEnd = got == 0 || (got < 0 && errno != EAGAIN);
    heard_.resize(before + std::max<ssize_t>(got, 0));
    return isEnd ? Heard::End : Heard::Bytes;
}

std::optional<std::string> Link::takeLine() {
    const std::string_view rest = unread();
    const size_t end = rest.find('\n');
    if (end == std::string_view::npos) return std::nullopt;
    taken_ += end + 1;
    return std::string(rest.substr(0, end));
}

std::optional<Frame> Link::takeFrame() {
    const std::string_view rest = unread();
    if (rest.size() < kFrameHeaderBytes) return std::nullopt;
    const size_t size = sizeOfFrame(rest);
    if (rest.size() < size) return std::nullopt;
    taken_ += size;
    return parseFrame(rest.substr(0, size));
}

void Link::write(std::string bytes) {
    const std::scoped_lock lock(mutex_);
    if (!isWriting_) return;
    bytesWaiting_ += bytes.size();
    waiting_.push_back({std::move(bytes)});
    changed_.notify_all();
}

void Link::sendProgress(const Frame& frame) {
    std::string bytes = bytesOf(frame);
    const std::scoped_lock lock(mutex_);
    if (!isWriting_) return;
    auto entry = std::ranges::find(waiting_, frame.number, &Outgoing::progressOf);
    if (entry == waiting_.end()) entry = waiting_.insert(entry, {.progressOf = frame.number});
    bytesWaiting_ += bytes.size() - entry->bytes.size();
    entry->bytes = std::move(bytes);
    changed_.notify_all();
}

bool Link::waitForRoom(const std::stop_token& stop) {
    constexpr size_t kLittle = 1 << 20;
    std::unique_lock lock(mutex_);
    return changed_.wait(lock, stop, [this] { return !isWriting_ || bytesWaiting_ < kLittle; }) && isWriting_;
}

void Link::writeUntilClosed() {
    // On this thread alone, so that a closed pipe is a failed write whatever the program does with signals.
    sigset_t brokenPipe;
    sigemptyset(&brokenPipe);
    sigaddset(&brokenPipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &brokenPipe, nullptr);

    while (const std::optional<std::string> bytes = nextToWrite()) {
        if (!writeAll(*bytes)) stopWriting();
    }
    output_ = {};
}

std::optional<std::string> Link::nextToWrite() {
    const auto hasNews = [this] { return !isWriting_ || !waiting_.empty(); };
    std::unique_lock lock(mutex_);
    if (hasPulse_ && !changed_.wait_for(lock, kPulse, hasNews)) return bytesOf({Frame::Kind::Pulse});
    changed_.wait(lock, hasNews);
    if (!isWriting_) return std::nullopt;
    std::string bytes = std::move(waiting_.front().bytes);
    waiting_.pop_front();
    bytesWaiting_ -= bytes.size();
    changed_.notify_all();
    return bytes;
}

bool Link::writeAll(std::string_view bytes) const {
    while (!bytes.empty()) {
        if (waitUntilReady(output_, POLLOUT, closing_, -1) != Readiness::Ready) return false;
        const ssize_t put = TEMP_FAILURE_RETRY(::write(output_.get(), bytes.data(), bytes.size()));
        if (put < 0 && errno != EAGAIN) return false;
        bytes.remove_prefix(std::max<ssize_t>(put, 0));
    }
    return true;
}

void Link::stopWriting() {
    const std::scoped_lock lock(mutex_);
    isWriting_ = false;
    waiting_.clear();
    changed_.notify_all();
}

}  // namespace lens::remote
