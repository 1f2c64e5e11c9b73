#include "app/cli/python/conversation.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <sstream>

#include "core/base/error.h"
#include "core/base/limits.h"

namespace lens::cli::python {

Conversation::Conversation(std::vector<int> descriptors) : descriptors_(std::move(descriptors)) {
    for (size_t i = 1; i + 1 < descriptors_.size(); i += 2) {
        freeLanes_.push_back({descriptors_[i], descriptors_[i + 1]});
        ::fcntl(descriptors_[i], F_SETFL, O_NONBLOCK);
        ::fcntl(descriptors_[i], F_SETPIPE_SZ, static_cast<int>(limits::kMiB));  // a piece at once, if we may
    }
}

Conversation::~Conversation() {
    for (const int descriptor : descriptors_) ::close(descriptor);
}

void Conversation::receive(std::span<char> into) const {
    while (!into.empty()) {
        const ssize_t got = TEMP_FAILURE_RETRY(::read(socket(), into.data(), into.size()));
        if (got <= 0) throw Cancelled();
        into = into.subspan(got);
    }
}

std::vector<std::string> Conversation::readWords() {
    uint32_t size = 0;
    receive({reinterpret_cast<char*>(&size), sizeof size});
    std::string text(size, '\0');
    receive(text);
    std::istringstream stream(std::move(text));
    std::vector<std::string> words;
    for (std::string word; std::getline(stream, word, '\0');) words.push_back(word);
    return words;
}

void Conversation::say(std::string_view kind, const Json& payload) {
    const std::string line = textOf(Json::array({kind, payload}), /*indent=*/-1);
    const std::scoped_lock lock(saying_);
    for (std::string_view rest = line; !rest.empty();) {
        const ssize_t put = TEMP_FAILURE_RETRY(::send(socket(), rest.data(), rest.size(), MSG_NOSIGNAL));
        if (put < 0) return;
        rest.remove_prefix(put);
    }
}

void Conversation::awaitReady(int pipe, short event) const {
    std::array<pollfd, 2> watched{{{pipe, event, 0}, {socket(), POLLRDHUP, 0}}};
    const auto ready = TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1));
    if (ready < 0 || watched[1].revents != 0) throw Cancelled();
}

/// vmsplice lends the pipe our pages, which saves a copy. Some sandboxes forbid it.
void Conversation::pour(int pipe, std::span<const std::byte> bytes) const {
    while (!bytes.empty()) {
        awaitReady(pipe, POLLOUT);
        const iovec pages{const_cast<std::byte*>(bytes.data()), bytes.size()};
        ssize_t put = ::vmsplice(pipe, &pages, 1, SPLICE_F_NONBLOCK);
        if (put < 0) put = ::write(pipe, bytes.data(), bytes.size());
        if (put < 0 && errno != EAGAIN) throw Cancelled();
        bytes = bytes.subspan(std::max<ssize_t>(put, 0));
    }
}

void Conversation::sendValues(int request, int64_t offset, std::span<const std::byte> bytes) {
    std::unique_lock lock(mutex_);
    laneIsFree_.wait(lock, [this] { return !freeLanes_.empty(); });
    const Lane lane = freeLanes_.back();
    freeLanes_.pop_back();
    lock.unlock();
    const auto giveBack = [&] {
        lock.lock();
        freeLanes_.push_back(lane);
        laneIsFree_.notify_one();
    };

    try {
        const std::array<int64_t, 3> header{request, offset, std::ssize(bytes)};
        // Copied: after a cancel, lent pages may change, and the asker must never take those for a place.
        awaitReady(lane.values, POLLOUT);
        if (::write(lane.values, header.data(), sizeof header) != sizeof header) throw Cancelled();
        pour(lane.values, bytes);
        // The pages are ours again only once the asker has copied them.
        awaitReady(lane.receipts, POLLIN);
        if (char receipt = 0; ::read(lane.receipts, &receipt, 1) != 1) throw Cancelled();
    } catch (const Cancelled&) {
        giveBack();
        throw;
    }
    giveBack();
}

void Conversation::awaitCancel() const {
    pollfd watched{socket(), POLLRDHUP, 0};
    TEMP_FAILURE_RETRY(::poll(&watched, 1, -1));
}

void Conversation::hangUp() const {
    ::shutdown(socket(), SHUT_RDWR);
}

}  // namespace lens::cli::python
