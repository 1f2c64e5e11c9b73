#include "core/remote/client/start_server.h"

#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/remote/wire/build.h"
#include "core/remote/wire/packing.h"

namespace lens::remote {
namespace {

constexpr std::string_view kServing = "serving";

// The scripts have one whole command on each line. {serve} is a `serveIfItSays`, which sets $said.

constexpr std::string_view kStartHostsOwn = R"sh(
    {serve}
    case $said in shardlens-cli\ *,*) ;; *) said=$(shardlens-cli --version 2>/dev/null </dev/null);; esac
    say "$(uname -s)-$(uname -m)" "${{said%, crc*}}"
)sh";

/// Each build has its own file, so a copy is never replaced under a process that runs it.
constexpr std::string_view kStartEarlierCopy = R"sh(
    folder=${{XDG_CACHE_HOME:-$HOME/.cache}}/shardlens/programs
    copy=$folder/shardlens-cli-{digest:016x}
    {serve}
    say absent "$copy"
)sh";

/// Every way out ends the shell, which must never take the rest of the bytes for commands.
constexpr std::string_view kCopyAndStart = R"sh(
    draft=$copy.$$
    fail() {{ rm -f "$draft"; say failed "$1$said"; exit 1; }}
    said=$({{ (umask 077; mkdir -p "$folder") && touch "$draft"; }} 2>&1) || fail
    say ready
    said=$({{ head -c {bytes} | gzip -d >"$draft" && chmod 700 "$draft"; }} 2>&1) || fail
    said=$("$draft" serve --identify 2>&1 </dev/null)
    [ "$said" = {identity} ] || fail "the copy does not run as this build: "
    said=$(mv -f "$draft" "$copy" 2>&1) || fail
    {serve}
    fail
)sh";

class ServerStart {
public:
    ServerStart(Shell& shell, const std::string& machine, const RemoteAccess& access, bool keepsMeasures,
                Job& job)
        : shell_(shell), machine_(machine), access_(access), keepsMeasures_(keepsMeasures), job_(job) {}

    void run() {
        if (startHostsOwn()) return;
        const std::string program = readStaticProgram();
        if (!startEarlierCopy(program)) copyAndStart(program);
    }

private:
    /// A line that ends the shell, if the program says what it should of itself, or begins to.
    std::string serveIfItSays(std::string_view program, const std::string& identity) const {
        return fmt::format("said=$({0} serve --identify 2>&1 </dev/null); case $said in {1}*) say {2}; exec "
                           "{0} serve {3};; esac",
                           program, shellQuote(identity), kServing, keepsMeasures_ ? "--keep-measures" : "");
    }

    bool startHostsOwn() {
        const std::string serve = serveIfItSays("shardlens-cli", buildLine() + ',');
        const Shell::Reply reply = shell_.run(fmt::format(kStartHostsOwn, fmt::arg("serve", serve)));
        system_ = reply.word;
        otherVersion_ = reply.text;
        return reply.word == kServing;
    }

    /// One that is left from another build lacks this one's digest.
    std::string readStaticProgram() const {
        for (const auto& [processor, file] : access_.staticPrograms) {
            if (system_ != "Linux-" + processor || !isFile(file)) continue;
            std::string program = readWholeFile(file);
            if (program.find(sourceDigest()) != std::string::npos) return program;
        }
        throw Error(lackOfProgram(
            fmt::format("This installation has no static one of this build for {} to copy there. "
                        "Install one of the packages, or run packaging/build-static.",
                        system_)));
    }

    bool startEarlierCopy(const std::string& program) {
        const std::string serve = serveIfItSays("\"$copy\"", identityLine(program));
        const Shell::Reply reply = shell_.run(
            fmt::format(kStartEarlierCopy, fmt::arg("digest", digestOf(program)), fmt::arg("serve", serve)));
        copy_ = reply.text;
        return reply.word == kServing;
    }

    void copyAndStart(const std::string& program) {
        if (!access_.mayCopy ||
            !access_.mayCopy({machine_, copy_, std::ssize(program), otherVersion_}, job_)) {
            job_.throwIfCancelled();
            throw Error(
                lackOfProgram(fmt::format("One file of {} would do, in {}.", formatBytes(std::ssize(program)),
                                          fs::path(copy_).parent_path().string()))
                    .withRemedy(Remedy::CopyProgram));
        }
        const std::string packed = gzipped(program);
        const std::string identity = identityLine(program);
        Shell::Reply reply = shell_.run(fmt::format(kCopyAndStart, fmt::arg("bytes", packed.size()),
                                                    fmt::arg("identity", shellQuote(identity)),
                                                    fmt::arg("serve", serveIfItSays("\"$copy\"", identity))));
        if (reply.word == "ready") {
            job_.beginPhase("Copying shardlens-cli to " + machine_, std::ssize(packed));
            shell_.feed(packed);
            reply = shell_.awaitReply();
        }
        if (reply.word == kServing) return;
        const Finding failure = lackOfProgram(fmt::format(
            "Copying one to {} failed. Free some space there, or choose another folder with the prefix "
            "`env XDG_CACHE_HOME=FOLDER`.",
            fs::path(copy_).parent_path().string()));
        throw Error(withLastLines(failure, {reply.text}).withRemedy(Remedy::ChoosePrefix));
    }

    Finding lackOfProgram(const std::string& more) const {
        const std::string lack = otherVersion_.empty()
                                     ? fmt::format("{} has no shardlens-cli on its PATH.", machine_)
                                     : fmt::format("{} has another version, {}, and this is {}.", machine_,
                                                   otherVersion_, buildLine());
        return {Code::NoProgram, lack + ' ' + more};
    }

    Shell& shell_;
    const std::string& machine_;
    const RemoteAccess& access_;
    bool keepsMeasures_;
    Job& job_;
    std::string system_;  // "Linux-x86_64"
    std::string otherVersion_;
    std::string copy_;
};

}  // namespace

void startServer(Shell& shell, const std::string& machine, const RemoteAccess& access, bool keepsMeasures,
                 Job& job) {
    ServerStart(shell, machine, access, keepsMeasures, job).run();
}

}  // namespace lens::remote
