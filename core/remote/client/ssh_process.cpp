#include "core/remote/client/ssh_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "core/base/error.h"
#include "core/values/address.h"

namespace lens::remote {
namespace {

/// As with scp, what a config sets up for interactive logins would be in the way, and ending a master would
/// end the sessions that share it. All else stays the user's.
std::vector<std::string> sshCommand(const RemoteAccess& access, const std::string& machine,
                                    const std::string& command) {
    std::vector<std::string> words{access.ssh, "-T"};
    for (const char* option : {"RemoteCommand=none", "ClearAllForwardings=yes", "ControlMaster=no"})
        words.insert(words.end(), {"-o", option});
    for (std::string& word : Login::parse(machine).sshArguments()) words.push_back(std::move(word));
    words.push_back(command);
    return words;
}

std::vector<std::string> sshEnvironment(const RemoteAccess& access, const std::string& machine) {
    std::vector<std::string> variables;
    for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
    if (access.askpass.empty()) return variables;
    std::erase_if(variables, [](const std::string& variable) { return variable.starts_with("SSH_ASKPASS"); });
    variables.insert(variables.begin(),
                     {"SSH_ASKPASS=" + access.askpass.native(), "SSH_ASKPASS_REQUIRE=force",
                      fmt::format("{}={}", kAskpassVariable, machine)});
    return variables;
}

std::vector<char*> pointersTo(std::vector<std::string>& words) {
    std::vector<char*> pointers(words.size() + 1);
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    return pointers;
}

/// The reading end, then the writing end.
std::pair<Descriptor, Descriptor> makePipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throwSystemError("start", "ssh");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace

SshProcess::SshProcess(const RemoteAccess& access, const std::string& machine, const std::string& command)
    : leadsGroup_(!access.askpass.empty()) {
    std::vector<std::string> words = sshCommand(access, machine, command);
    std::vector<std::string> variables = sshEnvironment(access, machine);
    auto [itsInput, toIt] = makePipe();
    auto [fromIt, itsOutput] = makePipe();
    auto [remarks, itsErrors] = makePipe();
    input_ = std::move(toIt);
    output_ = std::move(fromIt);
    remarks_.emplace(std::move(remarks));

    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    posix_spawn_file_actions_adddup2(&streams, itsInput.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&streams, itsOutput.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&streams, itsErrors.get(), STDERR_FILENO);

    // Ctrl-C reaches every process on the terminal, but ssh must live on to carry the cancel. With dialogs it
    // needs no terminal, and in a group of its own, an open dialog ends with it.
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGINT);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | (leadsGroup_ ? POSIX_SPAWN_SETSID : 0));

    const int failure = posix_spawnp(&process_, access.ssh.c_str(), &streams, &attributes,
                                     pointersTo(words).data(), pointersTo(variables).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&streams);
    if (failure != 0) {
        throw Error(
            Code::NoConnection,
            "Cannot start {}: {}. Install OpenSSH's client, or set SHARDLENS_SSH to the path of one program.",
            access.ssh, std::generic_category().message(failure));
    }
}

SshProcess::~SshProcess() {
    for (const int ending : {SIGTERM, SIGKILL}) {
        if (status_) return;
        ::kill(leadsGroup_ ? -process_ : process_, ending);
        awaitExit(std::chrono::seconds(1));
    }
}

std::optional<int> SshProcess::awaitExit(std::chrono::milliseconds patience) {
    constexpr int kKilledBySignal = 128;
    const auto end = std::chrono::steady_clock::now() + patience;
    while (!status_) {
        int status = 0;
        if (::waitpid(process_, &status, WNOHANG) != 0) {
            status_ = WIFEXITED(status) ? WEXITSTATUS(status) : kKilledBySignal + WTERMSIG(status);
        } else if (std::chrono::steady_clock::now() < end) {
            std::this_thread::sleep_for(std::chrono::milliseconds(2));
        } else {
            break;
        }
    }
    return status_;
}

}  // namespace lens::remote
