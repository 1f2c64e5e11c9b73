#include "tests/support/ssh_host.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>
#include <fstream>

#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/lock_file.h"

namespace lens::testing {
namespace {

constexpr const char* kRecords = ".cache/shardlens/exports/v2";

int freePort() {
    const Descriptor probe(::socket(AF_INET, SOCK_STREAM, 0));
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* any = reinterpret_cast<sockaddr*>(&address);
    if (::bind(probe.get(), any, size) != 0 || ::getsockname(probe.get(), any, &size) != 0)
        throwSystemError("find", "a port");
    return ntohs(address.sin_port);
}

}  // namespace

fs::path there(const fs::path& path) {
    return "ssh://cluster" + path.native();
}

/// Not with QProcess, after whose fork ThreadSanitizer stops looking.
SshHost::SshHost() {
    const std::string command =  // setpriv ends it even if a test crashes
        fmt::format("echo $$; exec setpriv --pdeathsig=TERM {} {} {} 2>&1",
                    shellQuote(testData("../support/ssh-host").native()),
                    shellQuote((folder_ / "").parent_path().native()), freePort());
    output_ = ::popen(command.c_str(), "re");
    std::array<char, 256> line{};
    std::string said;
    while (said.find("Server listening") == std::string::npos) {
        if (std::fgets(line.data(), line.size(), output_) == nullptr)
            throw Error(Code::System, "sshd did not start: {}", said);
        said += line.data();
    }
    server_ = std::stoi(said);
    const std::string program = qEnvironmentVariable("SHARDLENS_SERVER", SHARDLENS_CLI).toStdString();
    install("shardlens-cli", fmt::format("exec {} \"$@\"", shellQuote(program)));
}

SshHost::~SshHost() {
    ::kill(server_, SIGTERM);
    ::pclose(output_);
}

RemoteAccess SshHost::access() const {
    RemoteAccess access{.ssh = folder_ / "ssh"};
    const fs::path programs = qEnvironmentVariable("SHARDLENS_STATIC").toStdString();
    for (const std::string processor : {"x86_64", "aarch64"})
        access.staticPrograms[processor] =
            programs.empty() ? SHARDLENS_CLI : programs / ("shardlens-cli-" + processor);
    return access;
}

void SshHost::install(const std::string& name, const std::string& commands) const {
    writeFile(folder_ / "bin" / name, fmt::format("#!/bin/sh\n{}\n", commands));
    fs::permissions(folder_ / "bin" / name, fs::perms::owner_all);
}

std::vector<pid_t> SshHost::clients() const {
    std::ifstream numbers(folder_ / "clients");
    return {std::istream_iterator<pid_t>(numbers), {}};
}

bool SshHost::signalClient(int signal) const {
    return ::kill(clients().at(logins() - 1), signal) == 0;
}

void SshHost::cutConnectionsAfter(std::optional<int64_t> bytes) const {
    writeFile(folder_ / "client-setup",
              bytes ? fmt::format("exec > >(stdbuf -o0 head -c {})\n", *bytes) : "");
}

ExportGate::ExportGate(const fs::path& destination) {
    constexpr int64_t kTurn = 1;
    fs::create_directories(destination / ".shardlens-staging");
    const auto lock = std::make_shared<LockFile>(destination / ".shardlens-staging/lock");
    lock->tryLock(kTurn, LockFile::Mode::Exclusive);
    lock_ = lock;
}

bool waitForExportIn(const fs::path& home) {
    const auto hasRecord = [&home] {
        return std::ranges::any_of(listFolder(home / kRecords),
                                   [](const std::string& name) { return name.ends_with(".record"); });
    };
    return QTest::qWaitFor(hasRecord, 60'000);
}

bool waitForExportsToEndIn(const fs::path& home) {
    const auto hasEnded = [&home](const std::string& name) {
        return !name.ends_with(".lock") ||
               LockFile(home / kRecords / name).tryLock(0, LockFile::Mode::Shared);
    };
    return QTest::qWaitFor([&] { return std::ranges::all_of(listFolder(home / kRecords), hasEnded); },
                           60'000);
}

}  // namespace lens::testing
