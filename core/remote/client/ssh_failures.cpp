#include "core/remote/client/ssh_failures.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "core/values/address.h"

namespace lens::remote {
namespace {

/// ssh has one exit status for all its failures, so its words must tell them apart.
struct SshFailure {
    std::string_view itsWords;
    std::string_view cause;
    std::string_view wayOn;
};

constexpr auto kSshFailures = std::to_array<SshFailure>({
    {"Could not resolve hostname", "no such host is known",
     "Check its spelling, your VPN, and its entry in ~/.ssh/config."},
    {"REMOTE HOST IDENTIFICATION HAS CHANGED", "its host key has changed",
     "Ask its administrators whether it should have, before you remove the old one from known_hosts."},
    {"Host key verification failed", "its host key was not accepted",
     "Connect again, and accept the key if its fingerprint is the one that its administrators publish."},
    {"Permission denied", "it refused your key or password",
     "Check the user name, and that the host knows a key that your agent or ~/.ssh/config offers."},
    {"Too many authentication failures", "it refused your keys",
     "Name the right one with IdentityFile and IdentitiesOnly in ~/.ssh/config."},
    {"Connection refused", "nothing listens there", "Check the port, and whether the host is up."},
    {"timed out", "it does not answer", "Check your network and VPN, and whether it needs a jump host."},
});

}  // namespace

Finding FailedLogin::finding() const {
    constexpr int kSshFailed = 255;
    constexpr int kTerminated = 128 + SIGTERM;
    const std::string test = commandOn(machine, prefix.empty() ? "true" : prefix + " true");
    std::string cause = "ssh failed";
    std::string wayOn = fmt::format("See whether this works in a terminal: {}", test);
    if (!status) {
        cause = "the login does not come to an end, as when a prompt is not answered or a login script waits "
                "for input";
    } else if (status == kTerminated) {
        std::tie(cause, wayOn) = std::pair("the login was cancelled", "Connect again when you are ready.");
    } else if (status != kSshFailed) {
        cause = fmt::format("{} ended with status {}", prefix.empty() ? "its shell" : "the command prefix",
                            *status);
    }
    const auto* known = std::ranges::find_if(kSshFailures, [&](const SshFailure& failure) {
        return status == kSshFailed && std::ranges::any_of(printed, [&failure](const std::string& line) {
                   return line.find(failure.itsWords) != std::string::npos;
               });
    });
    if (known != kSshFailures.end()) std::tie(cause, wayOn) = std::pair(known->cause, known->wayOn);
    return withLastLines(
        {Code::NoConnection, fmt::format("Cannot connect to {}: {}. {}", machine, cause, wayOn)}, printed);
}

std::vector<std::string> lastLinesOf(std::vector<std::string> lines) {
    constexpr int64_t kMostLines = 4;
    constexpr size_t kLongestLine = 300;
    lines.erase(lines.begin(), lines.end() - std::min(std::ssize(lines), kMostLines));
    for (std::string& line : lines) line = line.substr(0, kLongestLine);
    return lines;
}

Finding withLastLines(Finding finding, const std::vector<std::string>& lines) {
    for (const std::string& line : lastLinesOf(lines)) finding.details.push_back("> " + line);
    return finding;
}

}  // namespace lens::remote
