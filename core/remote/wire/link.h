#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>

#include "core/io/descriptor.h"
#include "core/remote/wire/frame.h"

namespace lens::remote {

/// One end of a pair of pipes. One thread reads. Any may write, and need not wait for the other end, which
/// may be a laptop that sleeps.
class Link {
public:
    using Duration = std::chrono::milliseconds;

    static constexpr Duration kPulse{2000};

    Link(Descriptor input, Descriptor output);
    Link(const Link&) = delete;
    Link& operator=(const Link&) = delete;
    ~Link() { close(); }

    /// From now on it sends an empty frame whenever it has had nothing to say for `kPulse`.
    void startPulse();
    /// Ends all reading and waiting. What is written from now on is dropped.
    void close();

    enum class Heard { Bytes, Nothing, End };
    /// Waits for more bytes; with no patience, for as long as it takes.
    Heard listen(std::optional<Duration> patience);
    /// These take from the bytes that were heard. The second throws Malformed.
    std::optional<std::string> takeLine();
    std::optional<Frame> takeFrame();
    std::string_view unread() const { return std::string_view(heard_).substr(taken_); }

    void write(std::string bytes);
    void send(const Frame& frame) { write(bytesOf(frame)); }
    /// Takes the place of that question's progress, if it is still waiting to go.
    void sendProgress(const Frame& frame);
    /// Until little is waiting to go. False if the link has ended, or the stop came first.
    bool waitForRoom(const std::stop_token& stop);

private:
    struct Outgoing {
        std::string bytes;
        std::optional<uint32_t> progressOf;
    };

    void writeUntilClosed();
    std::optional<std::string> nextToWrite();
    bool writeAll(std::string_view bytes) const;
    void stopWriting();

    Descriptor input_;
    Descriptor output_;
    Descriptor closing_;  // readable once it is closed
    std::string heard_;
    size_t taken_ = 0;

    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<Outgoing> waiting_;
    size_t bytesWaiting_ = 0;
    bool isWriting_ = true;
    bool hasPulse_ = false;
    std::jthread writer_;  // last, so that it ends before the rest is destroyed
};

}  // namespace lens::remote
