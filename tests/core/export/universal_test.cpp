#include "core/analysis/check.h"
#include "core/export/preview.h"
#include "core/formats/pickle_json.h"
#include "core/formats/torch_archive.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "tests/support/torch_save.h"

namespace lens::testing {

/// What torch makes of the files is tried in tests/acceptance/test_universal.py.
class UniversalTest : public QObject {
    Q_OBJECT

    static ExportOptions universalTo(const fs::path& destination, bool overwrite = false) {
        return {.destination = destination, .format = "universal", .overwrite = overwrite, .sync = false};
    }

    static std::string caveatsOf(const fs::path& path) {
        Job job;
        return textOf(planExport(opened(path), universalTo("out"), job).contents().caveats);
    }

    static std::string findingsOfCheck(const fs::path& path) {
        Job job;
        Findings findings = check(*opened(path), job);
        std::erase_if(findings, [](const Finding& finding) { return finding.severity != Severity::Error; });
        return textOf(findings);
    }

    static fs::path saveRun(const fs::path& folder, const std::string& name = "w", int step = 1) {
        fs::path tag = folder / fmt::format("global_step{}", step);
        SyntheticRun{.groups = {{{name, {6}, noise(step)}}}, .clientState = {{"global_steps", step}}}.save(
            tag);
        return tag;
    }

private slots:
    void itsOwnOutputOpensAsTheRunThatItWasMadeFrom_data() {
        QTest::addColumn<int>("unused");
        for (const char* name :
             {"z3-bf16-w3", "z2-bf16-w3", "z3-fp16-w2-subgroups", "z2-fp16-w4-round-robin",
              "z2-bf16-w3-elastic", "z3-bf16-w3-frozen", "z1-bf16-w2-frozen", "z3-bf16-w2-odd",
              "z3-bf16-w2-nvme", "z0-fp16-w2-unfused", "z0-fp32-w2", "z2-bf16-w2-legacy-container",
              "z3-bf16-w2-reused-module", "universal-from-z2", "universal-from-z3"})
            QTest::newRow(name) << 0;
    }
    void itsOwnOutputOpensAsTheRunThatItWasMadeFrom() {
        const Scratch scratch;
        const fs::path run = realCheckpoint(QTest::currentDataTag());
        exportNow(run, universalTo(scratch / "out"));
        QCOMPARE(findingsOfCheck(scratch / "out"), "");
        exportNow(scratch / "out", {.destination = scratch / "back.bin"});
        VERIFY_NO_FAULT(faultAgainst(scratch / "back.bin", run / "truth.safetensors"));
        if (isFile(run / "truth-moments.safetensors"))
            VERIFY_NO_FAULT(faultInMoments(*opened(scratch / "out"), run / "truth-moments.safetensors"));

        const CheckpointPtr source = opened(run);
        const CheckpointPtr written = opened(scratch / "out");
        QVERIFY(written->groups == source->groups && written->facts.step == source->facts.step);
        for (const Tensor& tensor : source->tensors) {
            const Tensor& own = *written->tensors.find(tensor.name);
            QVERIFY(own.kind == tensor.kind && own.group == tensor.group && own.owner == tensor.owner);
        }
    }

    void convertingItsOwnOutputChangesNoState() {
        const Scratch scratch;
        exportNow(realCheckpoint("z3-fp16-w2-subgroups"), universalTo(scratch / "once"));
        exportNow(scratch / "once", universalTo(scratch / "twice"));
        const fs::path states = "global_step2_universal/zero";
        QVERIFY(snapshotOf(scratch / "once" / states) == snapshotOf(scratch / "twice" / states));
    }

    void aRunOfFsdpIsConvertedWithItsMoments() {
        const TorchSave save("w4");
        exportNow(save.path(), universalTo(save.out()));
        VERIFY_NO_FAULT(faultInMoments(*opened(save.out()), save.truth("truth-moments")));
        VERIFY_SAYS(caveatsOf(save.path()), "was not DeepSpeed's");
    }

    void whatWouldNotContinueTheRunIsRefused() {
        const Scratch scratch;
        const std::vector<std::pair<fs::path, std::string_view>> refusals{
            {realCheckpoint("llama-z1-bf16-w4-tp2"), "tensor parallelism"},
            {realCheckpoint("pipe-z1-bf16-w4-pp2"), "a pipeline"},
            {realCheckpoint("moe-z2-bf16-w4-ep2"), "experts"},
            {realCheckpoint("z3-shared-weights"), "lacks Adam's two moments"},
            {realCheckpoint("z3-bf16-w3") / "truth.safetensors", "lacks Adam's two moments"},
            {testData("fsdp/titan-w2/step-2"), "does not record its parameter groups"}};
        for (const auto& [path, reason] : refusals)
            VERIFY_SAYS(exportError(path, universalTo(scratch / "out")), reason);
        QVERIFY(!fs::exists(scratch / "out"));
    }

    void aNameNeverBecomesAPath() {
        for (const std::string& name :
             {std::string("../../../escaped"), std::string("/tmp/escaped"), std::string(".."),
              std::string("optimizer_state.pt"), std::string("a\0b", 3), std::string(300, 'w')}) {
            const Scratch scratch;
            VERIFY_SAYS(exportError(saveRun(scratch / "run", name), universalTo(scratch / "out")),
                        "is no name for one");
            QCOMPARE(listFolder(scratch / ""), std::vector<std::string>{"run"});
        }
    }

    void aFlippedBitInAMomentStopsIt() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("z2-bf16-w3");
        const StoragePtr moment = [&] {
            const TorchArchive shard(openInput(run / "global_step2" / kRank1));
            const pickle::Value states =
                shard.root()["optimizer_state_dict"]["base_optimizer_state"]["state"];
            return shard.tensor(states.entries()[0].value["exp_avg_sq"])->storage;
        }();
        flipBit(moment->file().path(), moment->offset());
        VERIFY_SAYS(exportError(run, universalTo(scratch / "out")), kRank1, "checksum");
        QVERIFY(!fs::exists(scratch / "out"));
    }

    void aFlippedBitInTheCountOfStepsStopsIt() {
        const Scratch scratch;
        exportNow(realCheckpoint("z2-bf16-w3"), universalTo(scratch / "once"));
        const StoragePtr count = [&] {
            const TorchArchive settings(
                openInput(scratch / "once/global_step2_universal/zero/optimizer_state.pt"));
            return settings.storages().at(0);
        }();
        flipBit(count->file().path(), count->offset());
        VERIFY_SAYS(exportError(scratch / "once", universalTo(scratch / "out")), "optimizer_state.pt", "CRC");
    }

    void damageToTheOutputIsFound() {
        const Scratch scratch;
        exportNow(realCheckpoint("z3-bf16-w3"), universalTo(scratch / "out"));
        const fs::path tag = scratch / "out/global_step2_universal";
        fs::copy_file(tag / "zero/blocks.0.up.weight/fp32.pt", tag / "zero/blocks.1.up.weight/fp32.pt",
                      fs::copy_options::overwrite_existing);
        VERIFY_SAYS(exportError(tag, {.destination = scratch / "back"}), "blocks.1.up.weight/fp32.pt");
        fs::remove(tag / "zero/gain/step.pt");
        VERIFY_SAYS(findingsOfCheck(tag), "blocks.1.up.weight/fp32.pt", "gain/step.pt");

        fs::remove(scratch / "out" / kReceiptFile);
        fs::remove(tag / "zero/gain/exp_avg.pt");
        fs::remove(tag / "untrained.pt");
        VERIFY_SAYS(findingsOfCheck(tag), "gain/exp_avg.pt", "untrained.pt");
    }

    void momentsAreNotShownAsRenamedWeights() {
        const Scratch scratch;
        Job job;
        const ExportPreview preview =
            previewOf(planExport(opened(saveRun(scratch / "run")), universalTo(scratch / "out"), job));
        QCOMPARE(preview.names.at(1).name, "w:exp_avg");
        QCOMPARE(preview.names.at(1).savedName, "");
    }

    void whatTheLoaderLeavesOutIsTold() {
        VERIFY_SAYS(caveatsOf(realCheckpoint("z2-fp16-w4-round-robin")), "Turn round_robin_gradients off",
                    "no buffer", "positions", "each group's own initial_lr, lr, weight_decay",
                    "one count of steps");
        VERIFY_SAYS(caveatsOf(realCheckpoint("z0-fp16-w2-fused")), "stage 0 loads no",
                    "loss scale starts again");
        VERIFY_SAYS(caveatsOf(realCheckpoint("z3-bf16-w2-nvme")), "NVMe");
        VERIFY_SAYS(caveatsOf(realCheckpoint("z2-bf16-w3-elastic")), "settings were not saved");
        VERIFY_SAYS(caveatsOf(realCheckpoint("z3-bf16-w2-odd")), "each rank saves its own client state");
        QVERIFY(caveatsOf(realCheckpoint("trainer-qwen2-z3-w2")).find("lr") == std::string::npos);
    }

    void aGroupThatIsTooSmallForManyRanksIsTold() {
        const Scratch scratch;
        VERIFY_SAYS(caveatsOf(saveRun(scratch / "run")), "from 4 ranks on");  // which get 2, 2, 2 and 0
    }

    void aTrainerThatKeepsItsBestStepIsTold() {
        const Scratch scratch;
        const fs::path step = scratch.copyOf("trainer-qwen2-z3-w2") / "checkpoint-4";
        QVERIFY(caveatsOf(step).find("load_best_model_at_end") == std::string::npos);
        writeFile(step / "trainer_state.json", R"({"best_model_checkpoint": "output/checkpoint-2"})");
        VERIFY_SAYS(caveatsOf(step), "load_best_model_at_end");
    }

    void withNoSchedulerStage3KeepsTheScriptsRates() {
        const Scratch scratch;
        SyntheticRun{.groups = {{{"a", {6}, noise(1)}}, {{"b", {6}, noise(2)}}}}.save(scratch /
                                                                                      "run/global_step1");
        exportNow(scratch / "run", universalTo(scratch / "out"));
        const TorchArchive settings(
            openInput(scratch / "out/global_step1_universal/zero/optimizer_state.pt"));
        QCOMPARE(pickle::toExactJson(settings.root()["optimizer_state_dict"]["param_groups"]).dump(), "[{}]");
        QCOMPARE(settings.root()["param_groups"].at(1)["lr"].integer(), 1);
    }

    void frozenWeightsThatAreLeftOutStayKnownToBeMissing() {
        const Scratch scratch;
        ExportOptions options = universalTo(scratch / "out");
        options.names.excludeFrozen = true;
        exportNow(realCheckpoint("z3-bf16-w3-frozen"), options);
        const CheckpointPtr written = opened(scratch / "out");
        QVERIFY(written->tensors.find("embed.weight") == nullptr);
        VERIFY_SAYS(textOf(written->findings), "frozen-not-saved", "embed.weight", "head.weight");
    }

    void itGoesIntoTheTrainersOwnFolderAndTouchesNothingThere() {
        const Scratch scratch;
        const fs::path step = scratch.copyOf("trainer-qwen2-z3-w2") / "checkpoint-4";
        const Snapshot before = snapshotOf(step);
        exportNow(step, universalTo(step));
        exportNow(step, universalTo(step, /*overwrite=*/true));
        QVERIFY(std::ranges::includes(snapshotOf(step), before));
        QCOMPARE(readWholeFile(step / "latest_universal"), "global_step4_universal");
        QCOMPARE(findingsOfCheck(step / "latest_universal"), "");
    }

    void onlyAUniversalCheckpointIsEverReplaced() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("trainer-qwen2-z3-w2");
        const fs::path accelerate = scratch.copyOf("v0.15-z0-bf16-w16", "accelerate");
        fs::create_directories(scratch / "linked");
        fs::create_directory_symlink(run / "checkpoint-2", scratch / "linked/global_step4_universal");
        const Snapshot before = snapshotOf(scratch / "");
        VERIFY_SAYS(exportError(run, universalTo(run / "checkpoint-2", true)), "checkpoint-2",
                    "never replaced");
        VERIFY_SAYS(exportError(realCheckpoint("z2-bf16-w3"), universalTo(run / "checkpoint-2", true)),
                    "another Trainer's");
        VERIFY_SAYS(exportError(accelerate, universalTo(accelerate, true)),
                    "pytorch_model is not a universal");
        VERIFY_SAYS(exportError(run, universalTo(scratch / "linked", true)), "never replaced");
        QVERIFY(snapshotOf(scratch / "") == before);
    }

    void onlyTheSameTagIsReplacedAndOnlyWithConsent() {
        const Scratch scratch;
        const fs::path converted = scratch.copyOf("universal-from-z3", "out");
        writeFile(converted / "global_step2_universal/zero/notes.txt", "the user's own");
        const fs::path run = realCheckpoint("llama-z3-bf16-w2");
        VERIFY_SAYS(exportError(run, universalTo(converted)), "--overwrite");
        exportNow(run, universalTo(converted, true));
        exportNow(run, universalTo(scratch / "fresh"));
        writeFile(scratch / "fresh/global_step2_universal/zero/notes.txt", "the user's own");
        QVERIFY(snapshotOf(converted / "global_step2_universal") ==
                snapshotOf(scratch / "fresh/global_step2_universal"));

        exportNow(saveRun(scratch / "run"), universalTo(scratch / "steps"));
        exportNow(saveRun(scratch / "run", "w", 2), universalTo(scratch / "steps", true));
        QCOMPARE(separatedBy(listFolder(scratch / "steps"), " "),
                 "global_step1_universal global_step2_universal latest_universal shardlens-receipt.json");
        QCOMPARE(opened(scratch / "steps")->facts.step, 2);
    }

    void aStepThatWasSavedBesideItLaterIsTheOneThatOpens() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("trainer-qwen2-z3-w2");
        exportNow(run / "checkpoint-2", universalTo(run));
        QCOMPARE(opened(run)->facts.step, 4);
        QCOMPARE(opened(run / "latest_universal")->facts.step, 2);
        exportNow(run / "checkpoint-4", universalTo(run, true));
        QCOMPARE(opened(run)->location.folder, run / "checkpoint-4");  // which may have been saved again
    }

    void theTrainersFilesGoOnlyWithTheTagThatBroughtThem() {
        const Scratch scratch;
        const fs::path run = realCheckpoint("trainer-qwen2-z3-w2");
        exportNow(run / "checkpoint-4", universalTo(scratch / "out"));
        exportNow(run / "checkpoint-2", universalTo(scratch / "out", true));
        exportNow(scratch / "out/global_step4_universal", universalTo(scratch / "4"));
        exportNow(scratch / "out/global_step2_universal", universalTo(scratch / "2"));
        QVERIFY(!fs::exists(scratch / "4/trainer_state.json"));
        QCOMPARE(readWholeFile(scratch / "2/trainer_state.json"),
                 readWholeFile(run / "checkpoint-2/trainer_state.json"));
    }

    void whatStaysBehindInTheTrainersFolderIsNamed() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("trainer-qwen2-z3-w2");
        writeFile(run / "checkpoint-4/unet_ema/weights.bin", "the user's own");
        writeFile(run / "checkpoint-4/global_step4/ema.pt", "the user's own");
        VERIFY_SAYS(caveatsOf(run), "also holds unet_ema, which", "also holds ema.pt, which");
    }

    void aModelFolderCanBeMadeFromItLaterAndLieBesideIt() {
        const Scratch scratch;
        const fs::path run = realCheckpoint("trainer-qwen2-z3-w2");
        exportNow(run, universalTo(scratch / "out"));
        exportNow(scratch / "out", {.destination = scratch / "later", .modelFolder = true});
        exportNow(run, {.destination = scratch / "direct", .modelFolder = true});
        for (const char* name : {"model.safetensors", "config.json", "tokenizer.json"})
            QVERIFY(readWholeFile(scratch / "later" / name) == readWholeFile(scratch / "direct" / name));

        exportNow(
            run,
            {.destination = scratch / "out", .dtype = DType::BF16, .modelFolder = true, .overwrite = true});
        QCOMPARE(findingsOfCheck(scratch / "out"), "");
    }
};

const bool kUniversalTest = addSuite<UniversalTest>(__FILE__);

}  // namespace lens::testing

#include "universal_test.moc"
