#include "core/values/address.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"

namespace lens {
namespace {

constexpr std::string_view kScheme = "ssh://";

/// ssh hands both names to a shell if its config has a ProxyCommand, and before OpenSSH 9.6 unchecked.
bool isMereName(std::string_view name, std::string_view furtherSigns) {
    return !name.empty() && name[0] != '-' && std::ranges::all_of(name, [furtherSigns](unsigned char c) {
        return c >= 0x80 || std::isalnum(c) != 0 ||
               std::string_view("._-+=,").find(c) != std::string_view::npos ||
               furtherSigns.find(c) != std::string_view::npos;
    });
}

[[noreturn]] void refuseLogin(std::string_view text) {
    throw Error(
        Code::BadUsage,
        "'{}' names no host: expected [USER@]HOST[:PORT], as in ssh://me@gpu-login/scratch/run, with no "
        "spaces, quotes or leading dash. Give an unusual host a plain name in ~/.ssh/config.",
        text);
}

}  // namespace

Login Login::parse(std::string_view text) {
    Login login;
    std::string_view rest = text;
    if (const size_t at = rest.rfind('@'); at != std::string_view::npos) {
        login.user = rest.substr(0, at);
        rest.remove_prefix(at + 1);
        if (!isMereName(login.user, "@\\:") || login.user.ends_with('\\')) refuseLogin(text);
    }
    if (const size_t colon = rest.rfind(':'); colon != std::string_view::npos && !rest.ends_with(']')) {
        constexpr int64_t kHighestPort = 65535;
        const int64_t port = parseDigits(rest.substr(colon + 1)).value_or(0);
        if (port < 1 || port > kHighestPort) refuseLogin(text);
        login.port = static_cast<int>(port);
        rest = rest.substr(0, colon);
    }
    const bool isIpv6 = rest.starts_with('[') && rest.ends_with(']');
    login.host = isIpv6 ? rest.substr(1, rest.size() - 2) : rest;
    if (!isMereName(login.host, isIpv6 ? ":%" : "")) refuseLogin(text);
    return login;
}

std::vector<std::string> Login::sshArguments() const {
    const std::string destination = user.empty() ? host : user + '@' + host;
    if (!port) return {destination};
    return {"-p", std::to_string(*port), destination};
}

Address Address::of(const fs::path& path) {
    if (!lens::isRemote(path)) return {{}, path};
    const std::string machine = machineOf(path);
    Login::parse(machine);
    const std::string there = path.native().substr(kScheme.size() + machine.size());
    return {machine, there.empty() ? "/~" : there};
}

fs::path Address::spelled() const {
    return isRemote() ? fs::path(fmt::format("{}{}{}", kScheme, machine, path.native())) : path;
}

bool isRemote(const fs::path& path) {
    return path.native().starts_with(kScheme);
}

std::string machineOf(const fs::path& path) {
    if (!isRemote(path)) return {};
    const std::string rest = path.native().substr(kScheme.size());
    return rest.substr(0, rest.find('/'));
}

std::string nameOfMachine(const std::string& machine) {
    return machine.empty() ? "this computer" : machine;
}

void throwOtherHost(const fs::path& path, const std::string& machine) {
    const std::string spelling = machine.empty() ? "" : fmt::format(", as {}{}/PATH", kScheme, machine);
    throw Error(Code::OtherHost,
                "{} is on {}, but the checkpoint is read on {}. Name a copy that is there{}.", path.string(),
                nameOfMachine(Address::of(path).machine), nameOfMachine(machine), spelling);
}

std::string commandOn(const std::string& machine, const std::string& command) {
    if (machine.empty()) return command;
    std::string line = "ssh";
    for (const std::string& word : Login::parse(machine).sshArguments()) line += ' ' + shellQuote(word);
    return line + ' ' + shellQuote(command);
}

}  // namespace lens
