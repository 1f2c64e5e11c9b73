// A path on another machine is spelled ssh://[USER@]HOST[:PORT]/PATH, and is kept in an fs::path like any
// other. Joining it with a name and taking its parent work as usual. Nothing in it is ever unescaped.

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/finding.h"

namespace lens {

/// Whom to log in as, and where.
struct Login {
    /// Of "[USER@]HOST[:PORT]". Throws for anything that ssh or a shell could take for more than a name.
    static Login parse(std::string_view text);

    /// The words after "ssh" that lead there.
    std::vector<std::string> sshArguments() const;

    std::string user;
    std::string host;
    std::optional<int> port;
};

struct Address {
    static Address of(const fs::path& path);

    bool isRemote() const { return !machine.empty(); }
    /// As `of` takes it.
    fs::path spelled() const;

    std::string machine;  // "me@gpu-login:22"; empty for this one
    fs::path path;        // on a host it is absolute, and "/~" is the home folder
};

/// These two go by the spelling alone, so that they never throw, even for half an address.
bool isRemote(const fs::path& path);
std::string machineOf(const fs::path& path);

/// The machine's name, or "this computer".
std::string nameOfMachine(const std::string& machine);

/// For a path that must be read together with a checkpoint on that machine, and is on another.
[[noreturn]] void throwOtherHost(const fs::path& path, const std::string& machine);

/// A command for a shell on this machine that runs `command` in a shell on that one.
std::string commandOn(const std::string& machine, const std::string& command);

}  // namespace lens
