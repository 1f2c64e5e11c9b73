#include "app/cli/remote.h"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <iostream>

#include "core/base/text.h"

namespace lens::cli {
namespace {

bool askToCopy(const CopyOffer& offer, Console& console, const Job& job) {
    if (isatty(STDIN_FILENO) == 0 || isatty(STDERR_FILENO) == 0) return false;
    console.printDiagnostic(fmt::format(
        "{} has {}. Copy this one's static program ({}) to {}? [y/N]", offer.machine,
        offer.otherVersion.empty() ? "no shardlens-cli" : "another version, " + offer.otherVersion,
        formatBytes(offer.bytes), offer.file));
    constexpr int kMillisecondsBetweenLooks = 50;
    for (pollfd input{STDIN_FILENO, POLLIN, 0}; ::poll(&input, 1, kMillisecondsBetweenLooks) <= 0;)
        job.throwIfCancelled();
    std::string reply;
    std::getline(std::cin, reply);
    reply = lowerCase(trim(reply));
    return reply == "y" || reply == "yes";
}

}  // namespace

RemoteAccess accessFor(const Arguments& arguments, RemoteAccess access, Console& console) {
    access.prefixFor = [prefix = arguments.remotePrefix](const std::string& /*machine*/) { return prefix; };
    access.mayCopy = [&console, isAgreed = arguments.copyProgram](const CopyOffer& offer, const Job& job) {
        return isAgreed || askToCopy(offer, console, job);
    };
    access.onRemark = [&console](const std::string& line) { console.printDiagnostic(line); };
    return access;
}

}  // namespace lens::cli
