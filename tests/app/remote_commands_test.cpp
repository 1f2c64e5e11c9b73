#include <QProcess>
#include <csignal>

#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "tests/support/runs.h"
#include "tests/support/ssh_host.h"

namespace lens::testing {

/// The built program, with ssh:// paths.
class RemoteCommandsTest : public QObject {
    Q_OBJECT

    /// Started as a shell would, in a process group of its own.
    struct Command {
        Command(const SshHost& host, const std::vector<std::string>& words,
                const fs::path& program = SHARDLENS_CLI) {
            QStringList arguments{QString::fromStdString("SHARDLENS_SSH=" + (host / "ssh").native()),
                                  program.c_str()};
            for (const std::string& word : words) arguments << QString::fromStdString(word);
            process.setProcessChannelMode(QProcess::MergedChannels);
            process.start("setsid", QStringList{"env"} + arguments);
        }

        /// The exit status, and then all that it printed.
        std::string outcome() {
            process.waitForFinished(120'000);
            return fmt::format("status {}\n{}", process.exitCode(), process.readAll().toStdString());
        }

        QProcess process;
    };

    const fs::path run_ = testData("runs/sft-faulty");

private slots:
    void eachCommandPrintsWhatItWouldThere() {
        const SshHost host;
        const fs::path step = run_ / "checkpoint-8";
        for (std::vector<std::string> words :
             std::vector<std::vector<std::string>>{{"inspect", step, "--debug"},
                                                   {"inspect", step, "--json"},
                                                   {"inspect", testData("fsdp/verl-w3"), "--json"},
                                                   {"inspect", testData("fsdp/titan-w2/step-2")},
                                                   {"check", run_},
                                                   {"stats", step, "--json"},
                                                   {"diff", run_, step},
                                                   {"export", step, host / "out", "--dry-run"}}) {
            const std::string local = Command(host, words).outcome();
            for (std::string& word : words) word = word.starts_with('/') ? there(word).native() : word;
            QCOMPARE(replaceAll(Command(host, words).outcome(), "ssh://cluster", ""), local);
        }
        VERIFY_SAYS(Command(host, {"inspect", there("/no/run")}).outcome(), "status 1",
                    "On cluster: /no/run does not exist");
        for (const char* slip : {"cluster:/model", "ssh:/cluster/model"})
            VERIFY_SAYS(Command(host, {"export", there(run_), slip}).outcome(), "status 2",
                        "may be meant for a host");
        VERIFY_SAYS(Command(host, {"history", there(run_)}).outcome(), "status 0", "3 steps",
                    "down_proj.weight jumped");
        VERIFY_SAYS(Command(host, {"inspect", "ssh://-oProxyCommand=x/run"}).outcome(), "status 2",
                    "names no host");
    }

    void stepsAndTheirMeanComeHereAsTheyWouldBeWritten() {
        const SshHost host;
        for (const std::string last : {"--verify", "--average"}) {
            const Scratch scratch;
            const auto exportTo = [&](const fs::path& run, const fs::path& out) {
                return Command(host, {"export", run, out, "--model-folder", "--steps", "last:2", last})
                    .outcome();
            };
            VERIFY_SAYS(exportTo(run_, scratch / "local"), "status 0");
            VERIFY_SAYS(exportTo(there(run_), scratch / "here"), "status 0");
            VERIFY_SAYS(exportTo(there(run_), there(scratch / "there")), "status 0");
            QVERIFY(snapshotOf(scratch / "here") == snapshotOf(scratch / "local"));
            QVERIFY(snapshotOf(scratch / "there") == snapshotOf(scratch / "local"));
            VERIFY_SAYS(exportTo(there(run_), scratch / "here"),
                        last == "--verify" ? "was skipped" : "--overwrite");
        }
    }

    void theProgramThatCameWithItIsCopiedWhenAskedTo() {
        const SshHost host;
        host.removeProgram();
        const Scratch prefix;
        fs::create_directories(prefix / "bin");
        fs::create_directories(prefix / "lib/shardlens/static");
        fs::copy(SHARDLENS_CLI, prefix / "bin");
        const auto inspect = [&](const std::string& flag) {
            return Command(host, {"inspect", there(run_), flag}, prefix / "bin/shardlens-cli").outcome();
        };
        VERIFY_SAYS(inspect("--copy-program"), "status 1", "no static one of this build");
        for (const auto& [processor, program] : host.access().staticPrograms)
            fs::copy(program, prefix / "lib/shardlens/static" / ("shardlens-cli-" + processor));
        VERIFY_SAYS(inspect("--json"), "status 1", "--copy-program copies it there");
        VERIFY_SAYS(inspect("--copy-program"), "status 0", "ZeRO stage");
        VERIFY_SAYS(inspect("--remote-prefix=nice"), "status 0", "ZeRO stage");
        VERIFY_SAYS(inspect("--remote-prefix=false"), "status 1", "the command prefix ended");
    }

    void anExportToHereResumesAfterACut() {
        const SshHost host;
        const fs::path run = saveLargeRun(host / "run/tag");
        const std::vector<std::string> words{"export", there(run), host / "out"};
        host.cutConnectionsAfter(9'000'000);
        VERIFY_SAYS(Command(host, words).outcome(), "status 1", "was lost", "What has arrived is kept",
                    "same command");
        QVERIFY(listFolder(host / "out") == std::vector<std::string>{".shardlens-staging"});
        // The cut stays, so only a resumed export can finish.
        VERIFY_SAYS(Command(host, words).outcome(), "status 0", "MB had arrived before");
        exportNow(run, {host / "local"});
        QVERIFY(snapshotOf(host / "out") == snapshotOf(host / "local"));
    }

    void theSameCommandFollowsAnExportThatWentOn() {
        const SshHost host;
        ExportGate gate(host / "out");
        const std::vector<std::string> words{"export", there(run_), there(host / "out")};
        Command first(host, words);
        QVERIFY(waitForExportIn(host / "home"));
        host.signalClient(SIGKILL);
        VERIFY_SAYS(first.outcome(), "status 1", "goes on there", "Delete nothing");

        Command second(host, words);
        QVERIFY(!second.process.waitForFinished(3000));
        gate.open();
        VERIFY_SAYS(second.outcome(), "status 0", "Wrote ");
        exportNow(run_, {host / "local"});
        QVERIFY(snapshotOf(host / "out") == snapshotOf(host / "local"));
    }

    void aFollowedExportMustFitTheInputsOfNow() {
        const SshHost host;
        const Scratch scratch;
        const fs::path run = scratch.copyOf("llama-z3-bf16-w2");
        ExportGate gate(host / "out");
        const std::vector<std::string> words{"export", there(run), there(host / "out"), "--model-folder"};
        Command first(host, words);
        QVERIFY(first.process.waitForReadyRead(60'000));  // its notes, once it is planned
        host.signalClient(SIGKILL);
        writeFile(run / "config.json", replaceAll(readWholeFile(run / "config.json"), "silu", "gelu"));

        Command second(host, words);
        QVERIFY(!second.process.waitForFinished(3000));
        gate.open();
        VERIFY_SAYS(second.outcome(), "status 1", "already holds");
    }

    void theSameCommandProvesAnExportThatFinishedUnseen() {
        for (const bool isDamagedSince : {false, true}) {
            const SshHost host;
            ExportGate gate(host / "out");
            const std::vector<std::string> words{"export", there(run_), there(host / "out")};
            Command first(host, words);
            QVERIFY(waitForExportIn(host / "home"));
            host.signalClient(SIGKILL);
            gate.open();
            QVERIFY(waitForExportsToEndIn(host / "home"));
            if (isDamagedSince) flipBit(host / "out/model.safetensors", 50'000);
            VERIFY_SAYS(Command(host, words).outcome(), isDamagedSince ? "status 1" : "status 0",
                        isDamagedSince ? "already holds" : "is complete");
        }
    }

    void checkSaysThatAReplacementIsUnfinished() {
        const SshHost host;
        exportNow(run_, {host / "out"});
        host.cutConnectionsAfter(3'000'000);
        const fs::path large = saveLargeRun(host / "run/tag");
        VERIFY_SAYS(Command(host, {"export", there(large), host / "out", "--overwrite"}).outcome(),
                    "status 1");
        VERIFY_SAYS(Command(host, {"check", host / "out"}).outcome(), "was interrupted", "from before it");
    }

    void ctrlCOnAStalledLinkSaysThatTheExportGoesOn() {
        const SshHost host;
        ExportGate gate(host / "out");
        Command command(host, {"export", there(run_), there(host / "out")});
        QVERIFY(waitForExportIn(host / "home"));
        host.signalClient(SIGSTOP);
        ::kill(static_cast<pid_t>(command.process.processId()), SIGINT);
        VERIFY_SAYS(command.outcome(), "status 1", "has not answered for 6", "goes on there");
        gate.open();
        QTRY_VERIFY_WITH_TIMEOUT(isFile(host / "out/model.safetensors"), 60'000);
    }

    void ctrlCStopsTheExportThere() {
        const SshHost host;
        const ExportGate gate(host / "out");
        Command command(host, {"export", there(run_), there(host / "out")});
        QVERIFY(waitForExportIn(host / "home"));
        ::kill(-static_cast<pid_t>(command.process.processId()), SIGINT);
        VERIFY_SAYS(command.outcome(), "status 130", "Nothing was replaced");
    }

    void serveEndsWithItsInputAndRefusesNonsense() {
        const SshHost host;
        VERIFY_SAYS(Command(host, {"serve", "--identify"}).outcome(), "status 0",
                    "shardlens-cli " SHARDLENS_VERSION ", protocol 1, build ");
        Command quiet(host, {"serve"});
        quiet.process.closeWriteChannel();
        VERIFY_SAYS(quiet.outcome(), "status 0");
        Command typedAt(host, {"serve"});
        typedAt.process.write("what is this program?\n");
        VERIFY_SAYS(typedAt.outcome(), "status 2", "does not follow the protocol");
    }
};

const bool kRemoteCommandsTest = addSuite<RemoteCommandsTest>(__FILE__);

}  // namespace lens::testing

#include "remote_commands_test.moc"
