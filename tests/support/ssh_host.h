#pragma once

#include <cstdio>

#include "core/remote/remote.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// "ssh://cluster/PATH".
fs::path there(const fs::path& path);

/// A real sshd on this machine, as the script ssh-host sets it up, with shardlens-cli on its PATH.
class SshHost {
public:
    SshHost();
    SshHost(const SshHost&) = delete;
    SshHost& operator=(const SshHost&) = delete;
    ~SshHost();

    /// One of its files: "home", "bin", "login" and so on.
    fs::path operator/(const fs::path& name) const { return folder_ / name; }

    /// With the static programs in SHARDLENS_STATIC, or else the built program in their place.
    RemoteAccess access() const;

    /// A script on its PATH.
    void install(const std::string& name, const std::string& commands) const;
    void removeProgram() const { fs::remove(folder_ / "bin/shardlens-cli"); }

    int logins() const { return static_cast<int>(clients().size()); }
    /// To the newest ssh. False if that has ended.
    bool signalClient(int signal) const;
    /// Later connections break once that much has come from the host; with none, they last again.
    void cutConnectionsAfter(std::optional<int64_t> bytes) const;

private:
    std::vector<pid_t> clients() const;

    Scratch folder_;
    std::FILE* output_ = nullptr;
    pid_t server_ = 0;
};

/// Keeps any export to that folder waiting at its start, for as long as it lives.
class ExportGate {
public:
    explicit ExportGate(const fs::path& destination);
    void open() { lock_.reset(); }

private:
    std::shared_ptr<void> lock_;
};

/// Until an export has begun on the host, whose home that is.
bool waitForExportIn(const fs::path& home);
bool waitForExportsToEndIn(const fs::path& home);

}  // namespace lens::testing
