#include <QProcess>
#include <bit>
#include <csignal>

#include "core/formats/json.h"
#include "core/io/folder.h"
#include "tests/support/runs.h"

namespace lens::testing {

/// The built program as scripts see it, or the static one that SHARDLENS_STATIC_CLI names.
class CommandLineTest : public QObject {
    Q_OBJECT

    struct Outcome {
        int status;
        std::string out;
        std::string err;
    };

    static bool isStatic() { return qEnvironmentVariableIsSet("SHARDLENS_STATIC_CLI"); }
    static std::string program() {
        return qEnvironmentVariable("SHARDLENS_STATIC_CLI", SHARDLENS_CLI).toStdString();
    }

    /// A copy, away from any plug-in.
    static std::string programWithoutLibtorch(const Scratch& scratch) {
        fs::create_directories(scratch / "bin");
        fs::copy(program(), scratch / "bin/alone");
        return scratch / "bin/alone";
    }

    static void start(QProcess& process, const std::vector<std::string>& words,
                      const QStringList& variables = {}) {
        QStringList arguments = variables;
        for (const std::string& word : words) arguments << QString::fromStdString(word);
        process.start("env", arguments);
    }

    static Outcome finish(QProcess& process) {
        process.waitForFinished(120'000);
        return {process.exitStatus() == QProcess::NormalExit ? process.exitCode() : -1,
                process.readAllStandardOutput().toStdString(), process.readAllStandardError().toStdString()};
    }

    static Outcome cli(std::vector<std::string> words, const QStringList& variables = {}) {
        words.insert(words.begin(), program());
        QProcess process;
        start(process, words, variables);
        return finish(process);
    }

    const std::string run_ = realCheckpoint("z3-bf16-w3");

private slots:
    void helpAndVersion() {
        VERIFY_SAYS(cli({"--help"}).out, "inspect", "export", "check", "stats", "diff", "zero_to_fp32",
                    "zero_to_torch");
        VERIFY_SAYS(cli({"export", "--help"}).out, "--max-shard-size", "--distributed");
        QCOMPARE(cli({"--version"}).out, "shardlens-cli " SHARDLENS_VERSION "\n");
    }

    void historyGoesOnPastADamagedStep() {
        const Scratch scratch;
        const fs::path run = copyOfFaultyRun(scratch);
        fs::remove(run / "checkpoint-4/global_step4" / kRank1);
        VERIFY_SAYS(cli({"history", run}).out, "3 steps", "damaged", "4.361", "down_proj.weight jumped");
        const Outcome outcome = cli({"history", run, "--json"});
        QCOMPARE(outcome.status, 0);
        const Json report = parseConfig(outcome.out);
        QVERIFY(report["steps"][0]["status"] == "damaged" && report["steps"][1]["loss"] == 4.360698223114014);
        QVERIFY(report["findings"][0]["code"] == "jump" && report["findings"][0]["step"] == 12);
        const Json& tensor = report["tensors"][0];
        QVERIFY(tensor["norm"][0].is_null() && tensor["change"][1].is_null() && tensor["change"][2] > 0);
    }

    void oneFailedStepDoesNotStopTheRestAndASecondRunSkipsThem() {
        const Scratch scratch;
        const fs::path run = copyOfFaultyRun(scratch);
        const fs::path rank = run / "checkpoint-8/global_step8" / kRank1;
        fs::rename(rank, scratch / "rank");
        const Outcome first = cli({"export", run, scratch / "out", "--steps", "all"});
        QCOMPARE(first.status, 1);
        VERIFY_SAYS(first.err, "checkpoint-8 failed");
        QVERIFY(listFolder(scratch / "out") == std::vector<std::string>({"checkpoint-4", "checkpoint-12"}));

        fs::rename(scratch / "rank", rank);
        const Outcome second = cli({"export", run, scratch / "out", "--steps", "all"});
        QCOMPARE(second.status, 0);
        VERIFY_SAYS(second.out, "checkpoint-4 is complete already", "3 of 3 steps exported");
        QCOMPARE(cli({"diff", run / "checkpoint-8", scratch / "out/checkpoint-8"}).status, 0);

        QCOMPARE(cli({"export", run, scratch / "mean", "--average"}).status, 2);
        QCOMPARE(cli({"export", run, scratch / "one.bin", "--steps", "all"}).status, 2);
        QCOMPARE(cli({"export", run, scratch / "out", "--steps", "all", "--tag", "global_step8"}).status, 2);
    }

    void statsFailOnlyForWhatTheyCannotRead() {
        const Outcome faulty = cli({"stats", testData("runs/sft-faulty")});
        QCOMPARE(faulty.status, 0);
        VERIFY_SAYS(faulty.out, "deviation", "model.norm.weight", "Findings: 4 warnings");

        const Scratch scratch;
        const fs::path run = scratch.copyOf("z3-bf16-w3");
        fs::remove(run / "global_step2" / kRank1);
        const Outcome damaged = cli({"stats", run, "--json"});
        QCOMPARE(damaged.status, 1);
        VERIFY_SAYS(damaged.out, "missing-rank", R"("norm": null)");
    }

    void exitStatusesFollowTheContract() {
        const Scratch scratch;
        const std::string out = scratch / "out";
        for (const auto& words :
             std::vector<std::vector<std::string>>{{},
                                                   {"convert"},
                                                   {"export", run_},
                                                   {"export", run_, out, "--dtype", "int8"},
                                                   {"export", run_, out, "--max-shard-size", "big"},
                                                   {"export", run_, out, "--format", "gguf"},
                                                   {"export", run_, out, "--threads", "0"},
                                                   {"zero_to_torch", run_, out},
                                                   {"export", run_, out, "--distributed"}}) {
            QCOMPARE(cli(words).status, 2);
        }
        QCOMPARE(cli({"inspect", scratch / "absent"}).status, 1);
        QCOMPARE(cli({"check", run_}).status, 0);
        QCOMPARE(cli({"diff", run_, run_ + "/truth.safetensors"}).status, 0);
        QCOMPARE(cli({"diff", run_, run_ + "/global_step1"}).status, 1);
        VERIFY_SAYS(cli({"export", run_, out, "--dry-run"}).out, "model.safetensors", "embed.weight");
        QVERIFY(!fs::exists(out));
    }

    void jsonKeepsItsFields() {
        const auto keysOf = [](const Json& object) {
            std::string keys;
            for (const auto& entry : object.items()) keys += entry.key() + ' ';
            return keys;
        };
        const Json inspection = Json::parse(cli({"inspect", run_, "--json", "--debug"}).out);
        QCOMPARE(
            keysOf(inspection),
            "path layout stage world_size world_size_recorded parallel mesh step deepspeed_version precision "
            "parameters bytes groups models ties findings tensors ");
        QCOMPARE(inspection["tensors"][0].dump(),
                 R"({"name":"gain","shape":[],"dtype":"fp32","kind":"parameter","group":1,"readable":true})");
        const Json checked = Json::parse(cli({"check", realCheckpoint("z3-bf16-w2-odd"), "--json"}).out);
        QCOMPARE(keysOf(checked) + keysOf(checked["findings"][0]),
                 "path ok findings severity code message file tensors ");
        const Json compared = Json::parse(cli({"diff", run_, run_ + "/global_step1", "--json"}).out);
        QCOMPARE(keysOf(compared) + keysOf(compared["differences"][0]),
                 "equal compared differences findings name status shape_a shape_b differing largest position "
                 "relative ");
    }

    void debugNamesEachRankAtEveryStage() {
        for (const char* name : {"z0-fp32-w2", "z1-fp32-w2", "z2-bf16-w3", "z3-bf16-w3"}) {
            const Scratch scratch;
            VERIFY_SAYS(cli({"zero_to_fp32", realCheckpoint(name), scratch / "out", "-d"}).err,
                        "rank 0: ", "rank 1: ", "elements: ");
            VERIFY_NO_FAULT(
                faultAgainst(scratch / "out/pytorch_model.bin", realCheckpoint(name) / "truth.safetensors"));
        }
    }

    void namesStayTextAndArgumentsStayWhole() {
        const Scratch scratch;
        saveWeights(scratch / "[a,b] c.bin",
                    {{"größe_层<b>", {1}, noise(1)}, {"\x1b[2Jgone", {1}, noise(1)}, {"x", {1}, noise(1)}});
        const std::string listing = cli({"inspect", scratch / "[a,b] c.bin"}).out;
        VERIFY_SAYS(listing, "größe_层<b>", "gone");
        QVERIFY(listing.find('\x1b') == std::string::npos);
        QCOMPARE(cli({"export", "--include", "[x,y]", "--include", "gr*", scratch / "[a,b] c.bin",
                      scratch / "out"})
                     .status,
                 0);
        QCOMPARE(opened(scratch / "out")->tensors.size(), 2U);
    }

    void aSignalLeavesNothingBehind() {
        const Scratch scratch;
        Parameters parameters;
        for (int i = 0; i < 3000; ++i) parameters.push_back({std::to_string(i), {4}, noise(i)});
        saveWeights(scratch / "in.bin", parameters);
        for (const int signal : {SIGINT, SIGTERM}) {
            QProcess process;
            start(process, {program(), "export", scratch / "in.bin", scratch / "out", "--max-shard-size", "1",
                            "--verify"});
            while (!fs::exists(scratch / "out") && process.state() != QProcess::NotRunning)
                process.waitForFinished(1);
            const auto id = static_cast<pid_t>(process.processId());
            QVERIFY2(id > 0, "it ended too early");  // to kill, 0 means our own process group
            kill(id, signal);
            QCOMPARE(finish(process).status, 130);
            QVERIFY(!fs::exists(scratch / "out"));
        }
    }

    void aMergeWithoutLibtorchSaysSoAndIsNotMixedWithOne() {
        const Scratch scratch;
        const std::string alone = programWithoutLibtorch(scratch);
        const auto merge = [&](const std::string& merger, const QString& rank) {
            QProcess process;
            start(process,
                  {merger, "export", realCheckpoint("llama-z3-bf16-w2-lora"), scratch / "out", "--lora",
                   "merge", "--max-shard-size", "15KB", "--distributed"},
                  {"PMI_SIZE=2", "PMI_RANK=" + rank});
            return finish(process);
        };
        const Outcome first = merge(alone, "0");
        QCOMPARE(first.status, 0);
        VERIFY_SAYS(first.err, "plain loops", isStatic() ? "static program" : "libshardlens-torch.so");
        const Outcome second = merge(SHARDLENS_CLI, "1");
        QCOMPARE(second.status, 1);
        VERIFY_SAYS(second.err, "arithmetic");
        QCOMPARE(merge(alone, "1").status, 0);
    }

    void nansHaveTheSameBitsOnEveryProcessor() {
        const Scratch scratch;
        const std::string alone = programWithoutLibtorch(scratch);
        constexpr int kCount = 11;  // some for the vectors, some for the loops' tails
        const auto all = [](float value) { return [value](int64_t) { return value; }; };
        const auto writes = [&](std::string_view element, std::vector<std::string> words) {
            fs::remove_all(scratch / "out");
            words.insert(words.begin(), {alone, "export"});
            words.insert(words.end(), {scratch / "out", "--allow-damage"});
            QProcess process;
            start(process, words);
            const Outcome outcome = finish(process);
            QVERIFY2(outcome.status == 0, outcome.err.c_str());
            std::string expected;
            for (int i = 0; i < kCount; ++i) expected += element;
            QVERIFY2(snapshotOf(scratch / "out").at("model.safetensors").ends_with(expected),
                     words[2].c_str());
        };
        constexpr std::string_view kStandardNan("\0\0\xc0\x7f", 4);

        saveWeights(scratch / "payload.bin", {{"w", {kCount}, all(std::bit_cast<float>(0xffe0'2000))}});
        writes("\x01\xff", {scratch / "payload.bin", "--dtype", "fp16"});

        saveStep(scratch / "run", 1, {.groups = {{{"w", {kCount}, all(INFINITY)}}}});
        saveStep(scratch / "run", 2, {.groups = {{{"w", {kCount}, all(-INFINITY)}}}});
        writes(kStandardNan, {scratch / "run", "--steps", "all", "--average"});

        saveWeights(scratch / "lora/live.bin", {{"fc.base_layer.weight", {1, kCount}, all(1)},
                                                {"fc.lora_A.default.weight", {1, kCount}, all(INFINITY)},
                                                {"fc.lora_B.default.weight", {1, 1}, all(0)}});
        writeFile(scratch / "lora/adapter_config.json", R"({"r": 1, "lora_alpha": 2})");
        writes(kStandardNan, {scratch / "lora/live.bin", "--lora", "merge"});
    }

    void namesCannotForgeLines() {
        const Scratch scratch;
        const auto nan = [](int64_t) { return std::numeric_limits<float>::quiet_NaN(); };
        saveWeights(scratch / "in.bin", {{"a\nFORGED", {1}, planted(noise(1), 0, 1e9)},
                                         {"b\xc2\x9b\xe2\x80\xa8"
                                          "FORGED",
                                          {1},
                                          nan}});
        const std::string in = scratch / "in.bin";
        for (const auto& words :
             std::vector<std::vector<std::string>>{{"inspect", in},
                                                   {"inspect", in, "--json"},
                                                   {"check", in},
                                                   {"diff", in, run_},
                                                   {"export", in, scratch / "out", "--dry-run"},
                                                   {"export", in, scratch / "out", "--dtype", "fp16"}}) {
            const Outcome outcome = cli(words);
            const std::string said = outcome.out + outcome.err;
            VERIFY_SAYS(said, "FORGED");
            for (const char* raw : {"\nFORGED", "\xc2\x9b", "\xe2\x80\xa8"})
                QVERIFY2(said.find(raw) == std::string::npos, said.c_str());
        }
    }

    void dropInsTakeAbbreviationsAndWriteNoReceipt() {
        const Scratch scratch;
        const Outcome outcome = cli({"zero_to_torch", run_, scratch / "out", "--safe", "--t", "global_step2",
                                     "--dt=fp32", "--max", "1GB"});
        VERIFY_SAYS(outcome.out, "Proved: the inputs' checksums");
        QCOMPARE(snapshotOf(scratch / "out").size(), 1U);
        VERIFY_NO_FAULT(faultAgainst(scratch / "out/model.safetensors", run_ + "/truth.safetensors"));
        VERIFY_SAYS(cli({"zero_to_torch", run_, scratch / "out", "--d", "fp32"}).err, "--debug or --dtype");
    }

    void aBatchScriptWithoutSrunExportsEverything() {
        const Scratch scratch;
        VERIFY_SAYS(cli({"export", run_, scratch / "out", "--max-shard-size", "2KB", "--distributed"},
                        {"SLURM_JOB_ID=7", "SLURM_PROCID=0", "SLURM_NTASKS=4"})
                        .out,
                    "Task 1 of 1");
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", run_ + "/truth.safetensors"));
    }

    void launcherVariablesCountOnlyWhenAsked() {
        const Scratch scratch;
        const auto inArray = [](int id) {
            return QString("SLURM_ARRAY_TASK_ID=%1 SLURM_ARRAY_TASK_COUNT=2 SLURM_ARRAY_TASK_MIN=5 "
                           "SLURM_PROCID=0 SLURM_NTASKS=1")
                .arg(id)
                .split(' ');
        };
        cli({"export", run_, scratch / "one", "--max-shard-size", "2KB"}, inArray(6));
        VERIFY_NO_FAULT(faultAgainst(scratch / "one", run_ + "/truth.safetensors"));
        for (const int id : {6, 5}) {
            VERIFY_SAYS(cli({"export", run_, scratch / "two", "--max-shard-size", "2KB", "--distributed"},
                            inArray(id))
                            .out,
                        fmt::format("Task {} of 2", id - 4));
        }
        QVERIFY(snapshotOf(scratch / "two") == snapshotOf(scratch / "one"));
    }
};

const bool kCommandLineTest = addSuite<CommandLineTest>(__FILE__);

}  // namespace lens::testing

#include "command_line_test.moc"
