#pragma once

#include <condition_variable>
#include <mutex>
#include <span>

#include "app/cli/json_reports.h"

namespace lens::cli::python {

/// One question of the Python package, over descriptors of its own. See docs/protocol.md.
class Conversation {
public:
    /// Takes over the socket, and after it each lane's pipe for values and socket for receipts.
    explicit Conversation(std::vector<int> descriptors);
    Conversation(const Conversation&) = delete;
    Conversation& operator=(const Conversation&) = delete;
    ~Conversation();

    std::vector<std::string> readWords();

    /// Any thread may call these. If nobody listens any more, the first does nothing and the second throws
    /// Cancelled.
    void say(std::string_view kind, const Json& payload);
    void sendValues(int request, int64_t offset, std::span<const std::byte> bytes);

    /// Returns when the asker cancels or is gone, or after `hangUp`.
    void awaitCancel() const;
    void hangUp() const;

private:
    struct Lane {
        int values = -1;
        int receipts = -1;
    };

    int socket() const { return descriptors_[0]; }
    void receive(std::span<char> into) const;
    void awaitReady(int pipe, short event) const;
    void pour(int pipe, std::span<const std::byte> bytes) const;

    std::vector<int> descriptors_;
    std::mutex saying_;
    std::mutex mutex_;
    std::condition_variable laneIsFree_;
    std::vector<Lane> freeLanes_;
};

}  // namespace lens::cli::python
