#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>

#include "core/remote/client/remarks.h"
#include "core/remote/remote.h"

namespace lens::remote {

/// The user's ssh, running a command on a host. It ends with this object.
class SshProcess {
public:
    /// Throws if it cannot be started.
    SshProcess(const RemoteAccess& access, const std::string& machine, const std::string& command);
    SshProcess(const SshProcess&) = delete;
    SshProcess& operator=(const SshProcess&) = delete;
    ~SshProcess();

    /// Our ends of its standard output and input, each once.
    Descriptor takeOutput() { return std::move(output_); }
    Descriptor takeInput() { return std::move(input_); }

    Remarks& remarks() { return *remarks_; }
    /// Its status as a shell gives it; nothing if it still runs after that long. For one thread at a time.
    std::optional<int> awaitExit(std::chrono::milliseconds patience);

private:
    Descriptor output_;
    Descriptor input_;
    std::optional<Remarks> remarks_;
    pid_t process_ = 0;
    bool leadsGroup_ = false;
    std::optional<int> status_;
};

}  // namespace lens::remote
