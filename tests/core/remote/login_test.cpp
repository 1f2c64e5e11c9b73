#include <csignal>
#include <future>

#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/remote/wire/build.h"
#include "core/service/open_checkpoint.h"
#include "tests/support/ssh_host.h"

namespace lens::testing {

/// From starting ssh to the first answer, and the ways in which that fails.
class LoginTest : public QObject {
    Q_OBJECT

    static std::string tryToOpen(Service& service, const fs::path& path = realCheckpoint("z3-bf16-w3")) {
        Job job;
        return errorOf([&] { service.open(there(path), {}, job); });
    }
    static std::string tryWith(const RemoteAccess& access) { return tryToOpen(*makeRouter({}, access)); }

    /// Agrees to each copy, and keeps the offers.
    RemoteAccess agreeing(const SshHost& host) {
        RemoteAccess access = host.access();
        access.mayCopy = [this](const CopyOffer& offer, const Job& /*job*/) {
            offers_.push_back(offer);
            return true;
        };
        return access;
    }

    static constexpr const char* kOpens = "nothing was thrown";
    std::vector<CopyOffer> offers_;

private slots:
    void init() { offers_.clear(); }

    void oneConnectionServesAllQuestions() {
        const SshHost host;
        const RouterPtr router = makeRouter({}, agreeing(host));
        std::vector<std::future<std::string>> outcomes(6);
        for (auto& outcome : outcomes)
            outcome = std::async(std::launch::async, [&] { return tryToOpen(*router); });
        for (auto& outcome : outcomes) QCOMPARE(outcome.get(), kOpens);
        QVERIFY(host.logins() == 1 && offers_.empty() && listFolder(host / "home").empty());
    }

    void theProgramIsCopiedOnceAndOnlyWithConsent() {
        const SshHost host;
        host.removeProgram();
        VERIFY_SAYS(tryWith(host.access()), "cluster has no shardlens-cli", "--copy-program");
        QVERIFY(listFolder(host / "home").empty());

        QCOMPARE(tryWith(agreeing(host)), kOpens);
        QCOMPARE(host.logins(), 2);
        const fs::path copy = offers_.at(0).file;
        QCOMPARE(copy.parent_path(), host / "home/.cache/shardlens/programs");
        QVERIFY(listFolder(copy.parent_path()).size() == 1);
        const std::string sound = readWholeFile(copy);
        QVERIFY(sound ==
                readWholeFile(
                    host.access()
                        .staticPrograms[QSysInfo::buildCpuArchitecture() == "arm64" ? "aarch64" : "x86_64"]));
        QCOMPARE(tryWith(host.access()), kOpens);

        fs::remove(copy);  // and not changed in place, as it may still be running
        writeFile(copy, sound + "damage");
        fs::permissions(copy, fs::perms::owner_all);
        QCOMPARE(tryWith(agreeing(host)), kOpens);
        QVERIFY(offers_.size() == 2 && readWholeFile(copy) == sound);
    }

    void anotherVersionIsNamedAndPassedOver() {
        const SshHost host;
        host.install(
            "shardlens-cli",
            "[ $1 = --version ] && echo shardlens-cli 0.0.9 || { echo no such command >&2; exit 2; }");
        VERIFY_SAYS(tryWith(host.access()), "another version, shardlens-cli 0.0.9, and this is",
                    "--copy-program");
        host.install("shardlens-cli", "echo shardlens-cli 0.1.0, protocol 1, build 0, crc 0");
        QCOMPARE(tryWith(agreeing(host)), kOpens);
        QCOMPARE(offers_.at(0).otherVersion, "shardlens-cli 0.1.0, protocol 1, build 0");
    }

    void aHomeThatCannotTakeTheCopyHasAWayAround() {
        const SshHost host;
        host.removeProgram();
        writeFile(host / "login", "trap '' XFSZ; ulimit -f 100");  // as a quota would
        VERIFY_SAYS(tryWith(agreeing(host)), "Copying one to", "File too large", "XDG_CACHE_HOME",
                    "--remote-prefix");
        QVERIFY(listFolder(host / "home/.cache/shardlens/programs").empty());
        writeFile(host / "login", "HOME=/proc/self");  // which not even root can write to
        VERIFY_SAYS(tryWith(agreeing(host)), "Copying one to /proc/self/.cache", "mkdir: ");

        RemoteAccess access = agreeing(host);
        access.prefixFor = [&](const std::string& /*machine*/) {
            return "env XDG_CACHE_HOME=" + shellQuote((host / "it's $(scratch)").native());
        };
        QCOMPARE(tryWith(access), kOpens);
        QVERIFY(isFile(offers_.back().file) &&
                offers_.back().file.find("it's $(scratch)") != std::string::npos);
    }

    void aSystemWithNoProgramIsNamed() {
        const SshHost host;
        host.removeProgram();
        host.install("uname", "[ $1 = -s ] && echo Linux || echo ppc64le");
        VERIFY_SAYS(tryWith(agreeing(host)), "no static one of this build for Linux-ppc64le");
        fs::remove(host / "bin/uname");
        RemoteAccess stale = agreeing(host);
        for (auto& [processor, program] : stale.staticPrograms) program = "/bin/true";
        VERIFY_SAYS(tryWith(stale), "no static one of this build", "packaging/build-static");
    }

    void aBannerIsPassedOverAndAFailingLoginIsQuoted() {
        const SshHost host;
        writeFile(host / "login", "echo Welcome; echo quota low >&2; printf '\\033[1mno line break'");
        QCOMPARE(tryWith(host.access()), kOpens);
        writeFile(host / "login", "yes warning | head -c 4000000 >&2");
        QCOMPARE(tryWith(host.access()), kOpens);
        writeFile(host / "login", "echo Your account has expired; exit 3");
        VERIFY_SAYS(tryWith(host.access()), "its shell ended with status 3", "> Your account has expired",
                    "ssh cluster true");
        writeFile(host / "login", "yes");
        VERIFY_SAYS(tryWith(host.access()), "does not come to an end");

        writeFile(host / "login", "printf 'Accept the terms?'; cat >/dev/null");
        RemoteAccess impatient = host.access();
        impatient.patienceForLogin = std::chrono::seconds(2);
        VERIFY_SAYS(tryWith(impatient), "waits for input", "> Accept the terms?");
        impatient.prefixFor = [](const std::string& /*machine*/) { return "nice"; };
        VERIFY_SAYS(tryWith(impatient), "waits for input", "> Accept the terms?");
        writeFile(host / "login", "");
        impatient.prefixFor = [](const std::string& /*machine*/) { return "sleep 3;"; };
        QCOMPARE(tryWith(impatient), kOpens);
    }

    void textAmongTheFramesIsNamed() {
        const SshHost host;
        host.install("shardlens-cli",
                     fmt::format("[ \"$2\" = --identify ] || echo 'You have new mail.'; exec {} \"$@\"",
                                 shellQuote(SHARDLENS_CLI)));
        VERIFY_SAYS(tryWith(host.access()), "makes no sense", "You have new mail.", "login script");
    }

    void thePrefixWrapsTheWorkAndItsFailureIsQuoted() {
        const SshHost host;
        RemoteAccess access = host.access();
        access.prefixFor = [](const std::string& /*machine*/) { return "srun -p 'the cpus'"; };
        host.install("srun", R"(echo "$2" >"$HOME/partition"; shift 2; exec "$@")");
        QCOMPARE(tryWith(access), kOpens);
        QCOMPARE(readWholeFile(host / "home/partition"), "the cpus\n");
        host.install("srun", "echo srun: error: invalid partition >&2; exit 1");
        VERIFY_SAYS(tryWith(access), "the command prefix ended with status 1",
                    "> srun: error: invalid partition");
    }

    void aNewPrefixThatFailsLeavesTheOldConnectionInUse() {
        const SshHost host;
        std::string prefix;
        RemoteAccess access = host.access();
        access.prefixFor = [&prefix](const std::string& /*machine*/) { return prefix; };
        const RouterPtr router = makeRouter({}, access);
        QCOMPARE(tryToOpen(*router), kOpens);
        prefix = "false";
        VERIFY_SAYS(tryToOpen(*router), "the command prefix ended");
        Job job;
        QCOMPARE(router->locateRun(there(testData("runs/sft-faulty")), {}, job).folder,
                 there(testData("runs/sft-faulty")));
        QCOMPARE(host.logins(), 2);
    }

    void sshsRefusalsAreExplained() {
        const SshHost host;
        writeFile(host / "client-options", "BatchMode yes\n");
        const std::string known = readWholeFile(host / "known_hosts");
        writeFile(host / "known_hosts", "");
        VERIFY_SAYS(tryWith(host.access()), "its host key was not accepted", "fingerprint");
        writeFile(host / "known_hosts", "test-host " + readWholeFile(host / "user_key.pub"));
        VERIFY_SAYS(tryWith(host.access()), "its host key has changed");
        writeFile(host / "known_hosts", known);
        writeFile(host / "authorized_keys", "");
        VERIFY_SAYS(tryWith(host.access()), "Cannot connect to cluster: it refused your key",
                    "Permission denied (publickey)");

        // A real look-up would ask a name server.
        host.install("no-name",
                     "echo ssh: Could not resolve hostname cluster: Name or service not known >&2; exit 255");
        VERIFY_SAYS(tryWith({.ssh = host / "bin/no-name"}), "no such host is known", "spelling");
        VERIFY_SAYS(tryWith({.ssh = host / "absent"}), "Cannot start", "Install OpenSSH");
    }

    void promptsGoToTheAskpassProgram() {
        const SshHost host;
        writeFile(host / "known_hosts", "");
        const std::string lockKey =
            "ssh-keygen -qp -N 'open sesame' >/dev/null -f " + (host / "user_key").native();
        QCOMPARE(std::system(lockKey.c_str()), 0);
        host.install("ask", fmt::format("echo \"$SHARDLENS_ASKPASS $1\" >>{}; case $1 in *yes/no*) echo "
                                        "yes;; *) echo open sesame;; esac",
                                        (host / "prompts").native()));
        RemoteAccess access = host.access();
        access.askpass = host / "bin/ask";
        QCOMPARE(tryWith(access), kOpens);
        VERIFY_SAYS(readWholeFile(host / "prompts"), "cluster The authenticity of host",
                    "cluster Enter passphrase for key");
    }

    void aLoginThatHangsCanBeCancelled() {
        const SshHost host;
        writeFile(host / "login", "echo job 7 is queued >&2; cat >/dev/null");
        std::stop_source stop;
        RemoteAccess access = host.access();
        access.onRemark = [&stop](const std::string& line) {
            if (line == "job 7 is queued") stop.request_stop();
        };
        Job job(stop.get_token());
        QVERIFY_THROWS_EXCEPTION(Cancelled, makeRouter({}, access)->open(there("/run"), {}, job));
    }

    void aSilentOrLostHostIsReportedAndOnlyOpeningReconnects() {
        for (const int fault : {SIGSTOP, SIGKILL}) {
            const SshHost host;
            std::promise<std::string> loss;
            RemoteAccess access = host.access();
            access.patienceForSilence = std::chrono::seconds(fault == SIGSTOP ? 4 : 60);
            access.onLoss = [&loss](const std::string& /*machine*/, const Finding& why) {
                loss.set_value(why.message);
            };
            const RouterPtr router = makeRouter({}, access);
            Job job;
            const CheckpointId id = router->open(there(realCheckpoint("z3-bf16-w3")), {}, job).id;
            host.signalClient(fault);
            const char* cause = fault == SIGSTOP ? "it has not answered for 4" : "has ended";
            VERIFY_SAYS(errorOf([&] { router->check(id, job); }), "The connection to cluster was lost", cause,
                        "again");
            VERIFY_SAYS(loss.get_future().get(), cause);

            VERIFY_SAYS(errorOf([&] { router->locateRun(there("/run"), {}, job); }), "was lost");
            QCOMPARE(host.logins(), 1);
            QCOMPARE(tryToOpen(*router), kOpens);
            VERIFY_SAYS(errorOf([&] { router->check(id, job); }), "was lost");
        }
    }

    void oddPathsStayText() {
        const SshHost host;
        const std::string name = "-rf it's \"$(touch $HOME-pwned)\" `x`;%20\n\xff";
        fs::copy(realCheckpoint("z3-bf16-w3"), host / "home" / name, fs::copy_options::recursive);
        const RouterPtr router = makeRouter({}, host.access());
        Job job;
        QVERIFY(router->listFolder("ssh://cluster", job).folders == std::vector{name});
        const OpenCheckpointPtr checkpoint = OpenCheckpoint::open(router, "ssh://cluster/~/" + name, {}, job);
        QCOMPARE(checkpoint->info().location.folder, there(host / "home" / name));
        router->runExport(checkpoint->id(), {"ssh://cluster/~/out" + name}, job, {});
        VERIFY_NO_FAULT(
            faultAgainst(host / "home" / ("out" + name), realCheckpoint("z3-bf16-w3/truth.safetensors")));
        QVERIFY(!fs::exists(host / "home-pwned"));
    }
};

const bool kLoginTest = addSuite<LoginTest>(__FILE__);

}  // namespace lens::testing

#include "login_test.moc"
