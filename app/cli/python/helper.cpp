#include "app/cli/python/helper.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <future>
#include <list>

#include "app/cli/python/reports.h"
#include "app/cli/python/session.h"
#include "core/base/error.h"

namespace lens::cli::python {
namespace {

/// Nothing once the socket has ended.
std::optional<std::vector<int>> receiveDescriptors() {
    constexpr size_t kMost = 64;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(kMost * sizeof(int))> control{};
    char mark = 0;
    iovec content{&mark, 1};
    msghdr message{.msg_iov = &content,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    if (TEMP_FAILURE_RETRY(::recvmsg(STDIN_FILENO, &message, MSG_CMSG_CLOEXEC)) <= 0) return std::nullopt;

    const cmsghdr* rights = CMSG_FIRSTHDR(&message);
    std::vector<int> descriptors(rights != nullptr ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0);
    if (!descriptors.empty())
        std::memcpy(descriptors.data(), CMSG_DATA(rights), descriptors.size() * sizeof(int));
    if ((message.msg_flags & MSG_CTRUNC) == 0) return descriptors;
    for (const int descriptor : descriptors) ::close(descriptor);  // we had no room for all of them
    return std::vector<int>();
}

/// Threads that are waited for when it goes.
class Chores {
public:
    void start(std::function<void()> work) {
        const std::scoped_lock lock(mutex_);
        running_.remove_if([](const std::future<void>& chore) {
            return chore.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
        });
        running_.push_back(std::async(std::launch::async, std::move(work)));
    }

private:
    std::mutex mutex_;
    std::list<std::future<void>> running_;
};

void converse(Session& session, std::vector<int> descriptors, const std::stop_token& end) {
    Conversation conversation(std::move(descriptors));
    const std::stop_callback onEnd(end, [&conversation] { conversation.hangUp(); });
    std::stop_source stop;
    const std::jthread watcher([&](const std::stop_token& isOver) {
        const std::stop_callback wake(isOver, [&conversation] { conversation.hangUp(); });
        conversation.awaitCancel();
        stop.request_stop();
    });
    try {
        conversation.say("answer", session.answer(conversation.readWords(), conversation, stop.get_token()));
    } catch (const Cancelled&) {
        // The asker knows, or is gone. It only waits for the socket to end.
    } catch (const std::exception& failure) {
        conversation.say("failure", findingAsJson(findingOf(failure), messageWithKeywords));
    }
}

}  // namespace

void serve(RemoteAccess access, Console& console) {
    Chores closing;  // on threads, as a process of its own could outlive the user's
    Session session({.closeElsewhere = [&closing](int file) { closing.start([file] { ::close(file); }); }},
                    std::move(access), console);
    std::stop_source end;
    Chores conversations;
    while (std::optional<std::vector<int>> descriptors = receiveDescriptors()) {
        if (descriptors->empty()) continue;
        conversations.start(
            [&session, &end, own = std::move(*descriptors)] { converse(session, own, end.get_token()); });
    }
    end.request_stop();
}

}  // namespace lens::cli::python
