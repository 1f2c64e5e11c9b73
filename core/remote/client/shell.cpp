#include "core/remote/client/shell.h"

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens::remote {
namespace {

constexpr std::string_view kReplyMark = "shardlens-says ";
using Clock = std::chrono::steady_clock;

}  // namespace

Shell::Shell(SshProcess& ssh, Link& link, const RemoteAccess& access, FailedLogin login, Job& job)
    : ssh_(ssh), link_(link), access_(access), login_(std::move(login)), job_(job) {
    // A banner may lack its last line break.
    link_.write(
        fmt::format("say() {{ printf '\\n{}%s\\n' \"$(printf %s \"$*\" | tr '\\n' ' ')\"; }}\n", kReplyMark));
}

Shell::Reply Shell::run(const std::string& script) {
    link_.write(fmt::format("{{ {}; }}\n", script));
    return awaitReply();
}

Shell::Reply Shell::awaitReply() {
    for (lastNews_ = Clock::now();; listen()) {
        while (const std::optional<std::string> line = link_.takeLine()) {
            if (line->starts_with(kReplyMark)) {
                const std::string said = line->substr(kReplyMark.size());
                const size_t space = std::min(said.find(' '), said.size());
                return {said.substr(0, space), std::string(trim(said.substr(space)))};
            }
            bytesPassedOver_ += line->size() + 1;
            if (!trim(*line).empty()) login_.printed.emplace_back(trim(*line));
        }
    }
}

void Shell::feed(std::string_view bytes) {
    constexpr size_t kAtOnce = 64 << 10;
    for (size_t done = 0; done < bytes.size() && link_.waitForRoom(job_.stopToken()); done += kAtOnce) {
        const std::string_view some = bytes.substr(done, kAtOnce);
        link_.write(std::string(some));
        job_.advance(std::ssize(some));
    }
}

Frame Shell::awaitHello() {
    for (lastNews_ = Clock::now();; listen()) {
        if (std::optional<Frame> frame = link_.takeFrame()) return std::move(*frame);
    }
}

void Shell::listen() {
    constexpr size_t kLongestBanner = 1 << 20;
    constexpr Link::Duration kBetweenLooks(50);
    job_.throwIfCancelled();
    if (link_.listen(kBetweenLooks) == Link::Heard::End)
        throwFailure(ssh_.awaitExit(std::chrono::seconds(2)));
    const bool isOverdue = login_.prefix.empty() && Clock::now() - lastNews_ > access_.patienceForLogin;
    if (isOverdue || bytesPassedOver_ + link_.unread().size() > kLongestBanner) throwFailure(std::nullopt);
    passOnRemarks();
}

/// What holds a login up is often said here: that a job is queued, or that a push was sent to a phone.
void Shell::passOnRemarks() {
    if (Clock::now() - start_ < std::chrono::seconds(2)) return;
    const std::vector<std::string> remarks = ssh_.remarks();
    for (; remarksPassedOn_ < remarks.size(); ++remarksPassedOn_) {
        const std::string line = printable(remarks[remarksPassedOn_]);
        job_.setActivity(fmt::format("Connecting to {}: {}", login_.machine, line));
        if (access_.onRemark) access_.onRemark(line);
    }
}

void Shell::throwFailure(std::optional<int> status) {
    job_.throwIfCancelled();
    login_.status = status;
    if (!trim(link_.unread()).empty()) login_.printed.emplace_back(trim(link_.unread()));
    for (std::string& remark : ssh_.remarks()) login_.printed.push_back(std::move(remark));
    throw Error(login_.finding());
}

}  // namespace lens::remote
