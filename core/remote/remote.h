// Checkpoints on other machines. The user's own ssh carries the service's questions to `serve` there.

#pragma once

#include <chrono>
#include <map>

#include "core/service/service.h"
#include "core/values/remote_export.h"

namespace lens {

/// What copying the static program to a host would do.
struct CopyOffer {
    std::string machine;
    std::string file;  // there
    int64_t bytes = 0;
    std::string otherVersion;  // what the host's own shardlens-cli says of itself, if it has one
};

/// How a program reaches hosts. The calls come on any thread, and each may be left out.
struct RemoteAccess {
    std::string ssh = "ssh";
    /// Shows ssh's prompts. With none, ssh asks on the terminal.
    fs::path askpass;
    /// By the processor, as `uname -m` names it.
    std::map<std::string, fs::path> staticPrograms;

    /// Shell text, such as "srun -p cpu", to run everything on that machine under.
    std::function<std::string(const std::string& machine)> prefixFor;
    /// May wait for the user, but no longer than the job lasts.
    std::function<bool(const CopyOffer& offer, const Job& job)> mayCopy;
    /// A line that ssh, a login script or the prefix printed while connecting takes its time.
    std::function<void(const std::string& line)> onRemark;
    std::function<void(const std::string& machine, const Finding& loss)> onLoss;

    /// Longer than sshd waits for a password. A prefix then has no limit, as its job may be queued.
    std::chrono::milliseconds patienceForLogin = std::chrono::seconds(150);
    std::chrono::milliseconds patienceForSilence = std::chrono::seconds(30);
};

/// Answers of a path or a checkpoint on whichever machine has it, over one connection to each host.
///
/// Any question makes the first connection. After it failed or was lost, only `open` and `listFolder` try
/// again, so that a page that polls never brings up a prompt.
class Router : public Service {
public:
    /// The exports on the machine of that path whose end nobody has seen, oldest first.
    virtual std::vector<RemoteExport> unseenExports(const fs::path& place, Job& job) = 0;
    /// Ends as `runExport` would have. Cancelling it cancels the export.
    virtual ExportReport followExport(const RemoteExport& unseen, Job& job) = 0;
    /// Ends the connections over which nothing is open, and forgets those that failed.
    virtual void leaveIdleHosts() = 0;
    /// For good. Questions to hosts fail at once, and the exports there go on.
    virtual void disconnect() = 0;
};

using RouterPtr = std::shared_ptr<Router>;

RouterPtr makeRouter(Host host, RemoteAccess access);

/// The variable that tells the askpass program for which machine it asks.
constexpr const char* kAskpassVariable = "SHARDLENS_ASKPASS";

/// The hosts that an OpenSSH config and its includes name, without patterns. None if it cannot be read.
std::vector<std::string> hostsInSshConfig(const fs::path& home);

struct ServeOptions {
    Host host;
    fs::path home;
    fs::path recordsFolder;  // of exports, by which a later connection finds them
    int input = 0;
    int output = 1;
    /// With a client that has sent a pulse. Less than the client's, so that its next try finds no lock held.
    std::chrono::milliseconds patienceForSilence = std::chrono::seconds(25);
};

/// Answers until the input ends or falls silent, and then finishes its exports. The stop token cancels those
/// too.
void serve(const ServeOptions& options, const std::stop_token& stop);

/// One line: this program's version, protocol and build, and the checksum of its own file.
std::string identifyProgram();

}  // namespace lens
