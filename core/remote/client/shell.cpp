#include "core/remote/client/shell.h"

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens::remote {
namespace {

constexpr std::string_view kReplyMark = "shardlens-says ";
using Clock = std::chrono::steady_clock;

}  // namespace

/// The prefix wraps the shell too, since a compute node may have another processor than the login node. It
/// may wait in a queue for hours, so the login says first that it is over.
std::string Shell::commandUnder(const std::string& prefix) {
    return prefix.empty() ? "sh" : fmt::format("echo; echo {}logged-in; {} sh", kReplyMark, prefix);
}

Shell::Shell(SshProcess& ssh, Link& link, const RemoteAccess& access, FailedLogin login, Job& job)
    : ssh_(ssh), link_(link), access_(access), login_(std::move(login)), job_(job) {
    if (login_.prefix.empty()) return;
    awaitReply();
    mayBeQueued_ = true;
}

Shell::Reply Shell::run(const std::string& script) {
    // A reply begins with a line break, as a banner may lack its last one.
    link_.write(
        fmt::format(R"sh({{ say() {{ printf '\n{}%s\n' "$(printf %s "$*" | tr '\n' ' ')"; }}; {}; }})sh"
                    "\n",
                    kReplyMark, replaceAll(trim(script), "\n", ";")));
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
            banner_ += *line + '\n';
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
    const Link::Heard heard = link_.listen(kBetweenLooks);
    if (heard == Link::Heard::End) throwFailure(ssh_.awaitExit(std::chrono::seconds(2)));
    const Clock::duration waited = Clock::now() - lastNews_;
    if ((!mayBeQueued_ && waited > access_.patienceForLogin) ||
        banner_.size() + link_.unread().size() > kLongestBanner)
        throwFailure(std::nullopt);
    if (heard == Link::Heard::Nothing && waited > std::chrono::seconds(2)) passOnRemarks();
}

std::vector<std::string> Shell::printed() const {
    std::vector<std::string> lines = trimmedLinesOf(banner_ + std::string(link_.unread()));
    for (std::string& remark : ssh_.remarks().lines()) lines.push_back(std::move(remark));
    return lines;
}

/// What holds a login up was usually printed last: that a job is queued, or that a push was sent to a phone.
void Shell::passOnRemarks() {
    constexpr size_t kMostPassedOn = 200;
    for (const std::string& line : lastLinesOf(printed())) {
        if (passedOn_.size() == kMostPassedOn || !passedOn_.insert(line).second) continue;
        job_.setActivity(fmt::format("Connecting to {}: {}", login_.machine, printable(line)));
        if (access_.onRemark) access_.onRemark(printable(line));
    }
}

void Shell::throwFailure(std::optional<int> status) {
    job_.throwIfCancelled();
    login_.status = status;
    login_.printed = printed();
    throw Error(login_.finding());
}

}  // namespace lens::remote
