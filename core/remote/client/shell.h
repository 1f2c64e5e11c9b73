#pragma once

#include <set>

#include "core/remote/client/ssh_failures.h"
#include "core/remote/client/ssh_process.h"
#include "core/remote/wire/link.h"

namespace lens::remote {

/// The `sh` that ssh has started on a host, before it has become the server. It reads its commands from the
/// link, so none has to pass the user's own shell, whose rules of quoting we do not know.
class Shell {
public:
    /// What ssh is to run.
    static std::string commandUnder(const std::string& prefix);

    Shell(SshProcess& ssh, Link& link, const RemoteAccess& access, FailedLogin login, Job& job);

    /// What a script says with `say WORD TEXT`. All other output, such as a login script's, is passed over.
    struct Reply {
        std::string word;
        std::string text;
    };

    /// Sends the script as one line, and waits for its first reply. By then the shell has read all of it, so
    /// what follows need not be commands.
    Reply run(const std::string& script);
    Reply awaitReply();
    void feed(std::string_view bytes);

    /// The first frame, once the shell has started the server.
    Frame awaitHello();

private:
    void listen();
    std::vector<std::string> printed() const;
    void passOnRemarks();
    [[noreturn]] void throwFailure(std::optional<int> status);

    SshProcess& ssh_;
    Link& link_;
    const RemoteAccess& access_;
    FailedLogin login_;
    Job& job_;
    std::chrono::steady_clock::time_point lastNews_;
    bool mayBeQueued_ = false;
    std::string banner_;
    std::set<std::string> passedOn_;
};

}  // namespace lens::remote
