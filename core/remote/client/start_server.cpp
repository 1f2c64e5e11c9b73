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
        const Shell::Reply reply = shell_.run(
            serveIfItSays("shardlens-cli", buildLine() + ',') +
            R"sh(; case $said in shardlens-cli\ *,*) ;; *) said=$(shardlens-cli --version 2>/dev/null </dev/null);; esac)sh"
            R"sh(; say "$(uname -s)-$(uname -m)" "${said%, crc*}")sh");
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
        throw Error(lackOfProgram(fmt::format("This installation has no static one of this build for {} to "
                                              "copy there. Install one of the packages, or "
                                              "run packaging/build-static.",
                                              system_)));
    }

    /// Each build has its own file, so a copy is never replaced under a process that runs it.
    bool startEarlierCopy(const std::string& program) {
        const Shell::Reply reply = shell_.run(fmt::format(
            R"sh(folder=${{XDG_CACHE_HOME:-$HOME/.cache}}/shardlens/programs; copy=$folder/shardlens-cli-{:016x}; {}; say absent "$copy")sh",
            digestOf(program), serveIfItSays(R"("$copy")", identityLine(program))));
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
        // Every way out ends the shell, which must never take the rest of the bytes for commands.
        Shell::Reply reply = shell_.run(fmt::format(
            R"sh(draft=$copy.$$; fail() {{ rm -f "$draft"; say failed "$said"; exit 1; }})sh"
            R"sh(; said=$({{ (umask 077; mkdir -p "$folder") && touch "$draft"; }} 2>&1) || fail; say ready)sh"
            R"sh(; said=$({{ head -c {} | gzip -d >"$draft" && chmod 700 "$draft"; }} 2>&1) || fail)sh"
            R"sh(; said=$("$draft" serve --identify 2>&1 </dev/null); [ "$said" = {} ] || {{ said="the copy does not run as this build: $said"; fail; }})sh"
            R"sh(; said=$(mv -f "$draft" "$copy" 2>&1) || fail; {}; fail)sh",
            packed.size(), shellQuote(identityLine(program)),
            serveIfItSays(R"("$copy")", identityLine(program))));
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
