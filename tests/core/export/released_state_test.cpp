#include <sys/stat.h>

#include "core/io/text_file.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Staging folders that release 0.1 left behind as task 1 of 2: resume state of version 1.
class ReleasedStateTest : public QObject {
    Q_OBJECT

    /// That release's digest of its inputs. It holds their time stamps, which no copy can keep.
    static uint64_t digestOfInputs(const fs::path& tag, const std::vector<std::string>& sortedNames) {
        uint64_t digest = 0;
        for (const std::string& name : sortedNames) {
            struct stat status {};
            ::stat((tag / name).c_str(), &status);
            const auto nanoseconds = [](timespec time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
            digest ^= 0xcbf29ce484222325;
            for (const unsigned char byte :
                 fmt::format("{} {} {} {}\n", name, status.st_size, nanoseconds(status.st_mtim),
                             nanoseconds(status.st_ctim))) {
                digest = (digest ^ byte) * 0x100000001b3;
            }
        }
        return digest;
    }

    static void restore(const std::string& state, const fs::path& out, uint64_t inputs) {
        const fs::path staging = out / ".shardlens-staging";
        fs::create_directories(staging / "work");
        fs::copy(testData("release-0.1") / state, staging, fs::copy_options::recursive);
        std::string plan = readWholeFile(staging / "plan");
        plan.replace(plan.find("inputs ") + 7, 16, fmt::format("{:016x}", inputs));
        writeFile(staging / "plan", plan);
    }

    static std::string optimizerFile(int rank) {
        return fmt::format("bf16_zero_pp_rank_{}_mp_rank_00_optim_states.pt", rank);
    }
    static std::string modelFile(int rank) {
        return fmt::format("zero_pp_rank_{}_mp_rank_00_model_states.pt", rank);
    }

    const fs::path plain_ = realCheckpoint("z3-bf16-w3");
    const fs::path lora_ = realCheckpoint("llama-z3-bf16-w2-lora");

    ExportOptions restorePlain(const fs::path& out) const {
        restore("staging-plain", out,
                digestOfInputs(plain_ / "global_step2",
                               {optimizerFile(0), optimizerFile(1), optimizerFile(2), modelFile(0)}));
        return {
            .destination = out, .dtype = DType::BF16, .format = "bin", .maxShardBytes = 3000, .resume = true};
    }

    ExportOptions restoreMerge(const fs::path& out) const {
        restore("staging-merge", out,
                digestOfInputs(lora_ / "global_step2", {optimizerFile(0), optimizerFile(1), modelFile(0),
                                                        modelFile(0), modelFile(1)}));
        return {.destination = out,
                .dtype = DType::BF16,
                .maxShardBytes = 15'000,
                .modelFolder = true,
                .lora = LoraMode::Merge,
                .resume = true};
    }

    static void changeLastBitOfMerge(const fs::path& out) {
        const fs::path shard = out / ".shardlens-staging/new/model-00003-of-00003.safetensors";
        std::string bytes = readWholeFile(shard);
        bytes[bytes.size() - 2] ^= 1;
        writeFile(shard, bytes);
    }

private slots:
    void itsShardsAreKept() {
        const Scratch scratch;
        const ExportResult result = exportNow(plain_, restorePlain(scratch / "out"));
        QCOMPARE(result.shardsKept, 1);
        QCOMPARE(result.shardsWritten, 1);
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", plain_ / "truth.safetensors", DType::BF16));
    }

    void theOtherTaskFinishesIt() {
        const Scratch scratch;
        ExportOptions options = restorePlain(scratch / "out");
        options.task = {1, 2};
        QVERIFY(exportNow(plain_, options).outcome == ExportResult::Outcome::Published);
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", plain_ / "truth.safetensors", DType::BF16));
    }

    void otherOptionsStillStartOver() {
        const Scratch scratch;
        ExportOptions options = restorePlain(scratch / "out");
        options.dtype = DType::F16;
        QCOMPARE(exportNow(plain_, options).shardsKept, 0);
    }

    /// That version does not say which arithmetic it merged with.
    void aMergeKeepsOnlyShardsThatWouldComeOutTheSame() {
        const Scratch scratch;
        QCOMPARE(exportNow(lora_, restoreMerge(scratch / "same")).shardsKept, 2);

        const ExportOptions options = restoreMerge(scratch / "other");
        changeLastBitOfMerge(scratch / "other");
        QCOMPARE(exportNow(lora_, options).shardsKept, 1);
        QVERIFY(snapshotOf(scratch / "other") == snapshotOf(scratch / "same"));
    }

    void aTaskWritesAnotherTasksShardsOfOtherArithmeticAgain() {
        const Scratch scratch;
        exportNow(lora_, restoreMerge(scratch / "same"));
        ExportOptions options = restoreMerge(scratch / "out");
        options.task = {1, 2};
        changeLastBitOfMerge(scratch / "out");
        QCOMPARE(exportNow(lora_, options).shardsWritten, 2);
        QVERIFY(snapshotOf(scratch / "out") == snapshotOf(scratch / "same"));
    }

    /// That release's journal has no tag, and slashes between its names.
    void aSwapThatWasKilledIsUndone() {
        const Scratch scratch;
        const fs::path staging = scratch / "out/.shardlens-staging";
        writeFile(staging / "journal", "config.json/model.safetensors");
        writeFile(staging / "old/model.safetensors", "old weights");
        writeFile(staging / "old/config.json", "old config");
        writeFile(staging / "new/model.safetensors", "new weights");
        writeFile(scratch / "out/config.json", "new config");
        VERIFY_SAYS(exportError(plain_, {scratch / "out"}), "already holds");
        QVERIFY(snapshotOf(scratch / "out") ==
                Snapshot({{"config.json", "old config"}, {"model.safetensors", "old weights"}}));
    }
};

const bool kReleasedStateTest = addSuite<ReleasedStateTest>(__FILE__);

}  // namespace lens::testing

#include "released_state_test.moc"
