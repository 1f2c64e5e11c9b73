#include <cerrno>

#include "core/io/folder.h"
#include "tests/support/faults.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class PathsTest : public QObject {
    Q_OBJECT

    static std::string faultOfExport(const fs::path& path, const Scratch& scratch,
                                     const OpenOptions& options = {}) {
        Job job;
        runExport(planExport(opened(path, options),
                             {.destination = scratch / "out", .overwrite = true, .sync = false}, job),
                  job);
        return faultAgainst(scratch / "out", realCheckpoint("z3-bf16-w3") / "truth.safetensors");
    }

private slots:
    void everyFormOfPathFindsTheSameStep() {
        const Scratch scratch;
        const fs::path root = scratch.copyOf("z3-bf16-w3", "run [lr=1e-4] größe 层");
        for (const fs::path& path : {root, root / "latest", root / "global_step2/",
                                     root / "global_step2" / kRank1, root / "global_step1/.."}) {
            QCOMPARE(opened(path)->location.path, root / "global_step2");
        }
        QCOMPARE(opened(root, {.tag = "global_step1"})->facts.step, 1);
        QCOMPARE(opened(root)->location.steps.size(), 2U);
    }

    void aRunFolderMeansItsHighestStep() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("trainer-qwen2-z3-w2");
        fs::rename(run / "checkpoint-4", run / "checkpoint-10");
        fs::copy(run / "truth.safetensors", run / "model.safetensors");
        QCOMPARE(opened(run)->location.path, run / "checkpoint-10/global_step4");
        QCOMPARE(opened(run, {.tag = "global_step2"})->location.path, run / "checkpoint-2/global_step2");
    }

    void latestMayComeFromAnyEditor() {
        using namespace std::string_literals;
        const Scratch scratch;
        const fs::path root = scratch.copyOf("z3-bf16-w3");
        for (const std::string& text :
             {"\xef\xbb\xbfglobal_step1 \r\n"s, "  global_step1/\n\n"s, "./global_step1"s,
              "\xff\xfeg\0l\0o\0b\0a\0l\0_\0s\0t\0e\0p\0"
              "1\0"s}) {
            writeFile(root / "latest", text);
            QCOMPARE(opened(root)->facts.step, 1);
        }
    }

    void withoutLatestTheHighestStepIsTakenAndNamed() {
        const Scratch scratch;
        const fs::path root = scratch.copyOf("z3-bf16-w3");
        fs::remove(root / "latest");
        fs::rename(root / "global_step2", root / "global_step10");
        fs::rename(root / "global_step1", root / "global_step9");
        VERIFY_SAYS(textOf(opened(root)->findings), "warning no-latest", "global_step10");
        fs::rename(root / "global_step9", root / "best");
        VERIFY_SAYS(errorOf([&] { opened(root); }), "best, global_step10", "--tag");
    }

    void aFolderThatCannotBeListedNeverYieldsAnOlderStep() {
        const Scratch scratch;
        const fs::path root = scratch.copyOf("z3-bf16-w3");
        fs::remove(root / "latest");
        int refusals = 0;
        for (int denied = 0; denied < 20; ++denied) {
            const FaultInjector injector([denied, listings = 0](const std::string& call) mutable {
                return call == "opendir" && listings++ == denied ? EACCES : 0;
            });
            Job job({}, {}, 1);
            const auto refusal = refusalOf([&] { QCOMPARE(openCheckpoint(root, {}, job)->facts.step, 2); });
            if (!refusal) continue;
            VERIFY_SAYS(refusal->message, "Permission denied");
            ++refusals;
        }
        QVERIFY(refusals > 0);
    }

    void litterLinksAndLeftoversDoNoHarm() {
        const Scratch scratch;
        const fs::path tag = scratch.copyOf("z3-bf16-w3") / "global_step2";
        for (const std::string& name : {std::string("._") + kRank1, std::string(kRank1) + ".tmp"})
            writeFile(tag / name, "junk");
        fs::rename(tag / kRank1, scratch / "blob");
        fs::create_symlink(scratch / "blob", tag / kRank1);
        fs::copy(realCheckpoint("z3-bf16-w12/global_step2"), tag,
                 fs::copy_options::skip_existing | fs::copy_options::recursive);
        fs::copy(realCheckpoint("z3-fp16-w2-subgroups/global_step2"), tag,
                 fs::copy_options::skip_existing | fs::copy_options::recursive);
        VERIFY_NO_FAULT(faultOfExport(tag, scratch));
        VERIFY_SAYS(textOf(opened(tag)->findings), "warning leftover-files", "zero_pp_rank_3_");
    }

    void ranksMayBeSpreadOverNodes() {
        const Scratch scratch;
        const fs::path root = scratch.copyOf("z3-bf16-w3");
        fs::create_directories(scratch / "node1/global_step2");
        fs::rename(root / "global_step2" / kRank1, scratch / "node1/global_step2" / kRank1);
        VERIFY_SAYS(textOf(opened(root)->findings), "error missing-rank", "--also");
        VERIFY_NO_FAULT(faultOfExport(root, scratch, {.alsoFolders = {scratch / "node1"}}));
        VERIFY_NO_FAULT(faultOfExport(root, scratch, {.alsoFolders = {scratch / "node1/global_step2"}}));
    }

    void theFastWritersSuffixIsUnderstood() {
        const Scratch scratch;
        const fs::path tag = scratch.copyOf("z2-bf16-w3") / "global_step2";
        for (const std::string& name : listFolder(tag)) fs::rename(tag / name, tag / (name + "-0.1"));
        exportNow(tag, {scratch / "out"});
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", tag / "../truth.safetensors"));
        fs::rename(tag / (std::string(kRank1) + "-0.1"), tag / (std::string(kRank1) + "-0.2"));
        VERIFY_SAYS(errorOf([&] { opened(tag); }), "one of 2 parts");
    }

    void anyShardOfAnExportOpensAllOfIt() {
        const Scratch scratch;
        exportNow(realCheckpoint("z3-bf16-w3"), {.destination = scratch / "out", .maxShardBytes = 4000});
        const fs::path shard = scratch / "out" / listFolder(scratch / "out")[0];
        VERIFY_NO_FAULT(faultAgainst(shard, realCheckpoint("z3-bf16-w3") / "truth.safetensors"));
        fs::remove(shard);
        VERIFY_SAYS(exportError(scratch / "out", {scratch / "again"}), shard.filename().native(), "missing");
    }

    void noNameLeadsOutOfItsFolder() {
        const Scratch scratch;
        const fs::path outside = scratch.copyOf("z3-bf16-w3", "outside");
        for (const std::string& tag :
             {std::string("../outside/global_step2"), (outside / "global_step2").string()}) {
            writeFile(scratch / "inside/latest", tag);
            VERIFY_SAYS(errorOf([&] { opened(scratch / "inside"); }),
                        "not a folder of DeepSpeed's files beside it");
        }
        writeFile(scratch / "index/model.safetensors.index.json",
                  R"({"weight_map": {"gain": "../outside/truth.safetensors"}})");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "index"); }), "not a plain name");

        SyntheticRun{.stage = 2, .ranks = 1, .groups = {{{"../../outside", {2}, noise(1)}}}}.save(
            scratch / "universal");
        fs::remove(scratch / "universal/bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt");
        fs::create_directory(scratch / "universal/zero");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "universal"); }), "no folder's name");
    }

    void weightsStandInForDeletedShards() {
        const Scratch scratch;
        const fs::path root = scratch.copyOf("z3-bf16-w3");
        for (const char* name : {"global_step1", "global_step2", "truth-moments.safetensors"})
            fs::remove_all(root / name);
        QCOMPARE(opened(root)->location.path, root / "truth.safetensors");
        QVERIFY(holds(opened(root)->findings, Code::ShardsDeleted));

        fs::remove(root / "truth.safetensors");
        const Finding refusal = refusalOf([&] { opened(root); }).value();
        QCOMPARE(refusal.code, Code::NoCheckpoint);
        QCOMPARE(refusal.file, root / "latest");
    }

    void anUnknownTagOffersTheChoice() {
        const Finding refusal =
            refusalOf([] { opened(realCheckpoint("z3-bf16-w3"), {.tag = "best"}); }).value();
        QCOMPARE(refusal.code, Code::UnclearTag);
        QVERIFY(refusal.offers(Remedy::ChooseTag));
        VERIFY_SAYS(refusal.message, "'best'", "global_step1, global_step2");
    }

    void whatIsNoCheckpointIsNamed() {
        const Scratch scratch;
        writeFile(scratch / "folder/notes.txt", "some notes");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "folder"); }), "folder is not a checkpoint");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "folder/notes.txt"); }), "notes.txt is not a checkpoint");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "absent"); }), "absent does not exist");
    }
};

const bool kPathsTest = addSuite<PathsTest>(__FILE__);

}  // namespace lens::testing

#include "paths_test.moc"
