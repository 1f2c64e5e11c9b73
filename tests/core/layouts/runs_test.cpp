#include "tests/support/helpers.h"

namespace lens::testing {

class RunsTest : public QObject {
    Q_OBJECT

    static void saveStep(const fs::path& tagFolder) {
        SyntheticRun{.stage = 2, .groups = {{{"head.weight", {2, 3}, noise(1)}}}}.save(tagFolder);
    }

    /// A folder, as Lightning saves under DeepSpeed.
    static void saveLightningFolder(const fs::path& save) {
        saveStep(save / "checkpoint");
        writeFile(save / "latest", "checkpoint");
    }

    static void saveFile(const fs::path& file) {
        fs::create_directories(file.parent_path());
        saveWeights(file, {{"head.weight", {2, 3}, noise(1)}});
    }

private slots:
    void lightningsFolderMeansItsNewestSave() {
        const Scratch scratch;
        const fs::path run = scratch / "checkpoints";
        for (const char* name : {"epoch=9-step=90.ckpt", "epoch=10-step=100.ckpt", "epoch=0-step=9.ckpt"})
            saveLightningFolder(run / name);
        const CheckpointPtr newest = opened(run);
        QCOMPARE(newest->location.path, run / "epoch=10-step=100.ckpt/checkpoint");
        VERIFY_SAYS(textOf(newest->findings), "note chose-save", "3 checkpoints", "epoch=10-step=100.ckpt");
        QCOMPARE(newest->location.steps.size(), 3U);
        QCOMPARE(newest->location.steps[0].path, run / "epoch=0-step=9.ckpt/checkpoint");
        QCOMPARE(opened(run, {.tag = "epoch=9-step=90.ckpt"})->location.path,
                 run / "epoch=9-step=90.ckpt/checkpoint");

        saveFile(run / "model.bin");
        QCOMPARE(opened(run)->location.path, newest->location.path);
    }

    void aScoreInTheNameIsNoStep() {
        const Scratch scratch;
        for (const char* name : {"epoch=02-val_loss=9.75.ckpt", "epoch=11-val_loss=0.25.ckpt"})
            saveFile(scratch / "run" / name);
        QCOMPARE(opened(scratch / "run")->location.path, scratch / "run/epoch=11-val_loss=0.25.ckpt");
        QCOMPARE(opened(scratch / "run")->location.steps.size(), 2U);
        QCOMPARE(opened(scratch / "run", {.tag = "epoch=02-val_loss=9.75.ckpt"})->location.path,
                 scratch / "run/epoch=02-val_loss=9.75.ckpt");
        saveFile(scratch / "run/last.ckpt");
        QCOMPARE(opened(scratch / "run")->location.path, scratch / "run/last.ckpt");
    }

    void anExportIsNoSaveOfTheRun() {
        const Scratch scratch;
        saveLightningFolder(scratch / "sharded/epoch=0-step=2.ckpt");
        saveFile(scratch / "sharded/export/model.ckpt");
        QCOMPARE(opened(scratch / "sharded")->location.path,
                 scratch / "sharded/epoch=0-step=2.ckpt/checkpoint");
        QCOMPARE(opened(scratch / "sharded/export")->location.path, scratch / "sharded/export/model.ckpt");

        saveFile(scratch / "plain/epoch=0-step=2.ckpt");
        saveFile(scratch / "plain/model.ckpt");
        QCOMPARE(opened(scratch / "plain")->location.path, scratch / "plain/epoch=0-step=2.ckpt");
    }

    void savesOfUnclearOrderAreListed() {
        using Names = std::pair<const char*, const char*>;
        for (const auto& [one, other] : {Names("best.ckpt", "final.ckpt"), Names("last.ckpt", "last-v1.ckpt"),
                                         Names("epoch=3-step=8.ckpt", "epoch=1-step=4-v1.ckpt")}) {
            const Scratch scratch;
            saveFile(scratch / "run" / one);
            saveFile(scratch / "run" / other);
            VERIFY_SAYS(errorOf([&] { opened(scratch / "run"); }), "Open one of them", one, other);
        }
    }

    void theOnlyCheckpointBelowAFolderIsOpened() {
        const Scratch scratch;
        const fs::path save = scratch / "project/lightning_logs/version_0/checkpoints/last.ckpt";
        saveLightningFolder(save);
        writeFile(scratch / "project/logs/train.log", "loss 0.25");
        saveFile(scratch / "project/base/pytorch_model.bin");
        QCOMPARE(opened(scratch / "project")->location.path, save / "checkpoint");
        VERIFY_SAYS(textOf(opened(scratch / "project")->findings), "note chose-save", "lightning_logs");
        QCOMPARE(opened(scratch / "project")->findings.size(), opened(save)->findings.size() + 1);
        QCOMPARE(opened(scratch / "project", {.tag = "last.ckpt"})->location.path, save / "checkpoint");

        saveLightningFolder(scratch / "project/lightning_logs/version_1/checkpoints/last.ckpt");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "project"); }), "version_0, version_1");
    }

    void aModelsFolderWithoutWeightsDoesNotOpenAsAPartOfItself() {
        const Scratch scratch;
        saveFile(scratch / "model/2_Dense/pytorch_model.bin");
        QCOMPARE(opened(scratch / "model")->location.path, scratch / "model/2_Dense/pytorch_model.bin");
        writeFile(scratch / "model/config.json", "{}");
        VERIFY_SAYS(errorOf([&] { opened(scratch / "model"); }), "model is not a checkpoint");
    }

    void acceleratesNumberedSavesAreARun() {
        const Scratch scratch;
        for (const char* name : {"checkpoint_9", "checkpoint_10"}) {
            saveStep(scratch / "run" / name / "pytorch_model");
            saveStep(scratch / "run" / name / "pytorch_model_1");
            writeFile(scratch / "run" / name / "latest", "pytorch_model_1");
        }
        QCOMPARE(opened(scratch / "run")->location.path, scratch / "run/checkpoint_10/pytorch_model_1");
        QCOMPARE(opened(scratch / "run", {.tag = "pytorch_model"})->location.path,
                 scratch / "run/checkpoint_10/pytorch_model");
    }

    void mmengineNamesItsLastSaveByAPathOfAnotherMachine() {
        const Scratch scratch;
        const fs::path run = scratch / "work_dir";
        for (const char* name : {"iter_9.pth", "iter_10.pth"}) saveStep(run / name);
        writeFile(run / "last_checkpoint", "/cluster/work_dir/iter_9.pth\n");
        for (const fs::path& path : {run, run / "last_checkpoint"})
            QCOMPARE(opened(path)->location.path, run / "iter_9.pth");
        fs::remove(run / "last_checkpoint");
        QCOMPARE(opened(run)->location.path, run / "iter_10.pth");
    }

    void bothOfAcceleratesModelsAreNamed() {
        const fs::path run = testData("frameworks/accelerate-two-models-z2");
        VERIFY_SAYS(textOf(opened(run / "checkpoint-2")->findings), "warning several-models",
                    "pytorch_model, pytorch_model_1", "This is pytorch_model_1", "--tag");

        const Scratch scratch;
        exportNow(run / "checkpoint-2", {scratch / "second"});
        VERIFY_NO_FAULT(faultAgainst(scratch / "second", run / "truth-second.safetensors"));
        exportNow(run / "checkpoint-2/pytorch_model", {scratch / "first"});
        VERIFY_NO_FAULT(faultAgainst(scratch / "first", run / "truth.safetensors"));
        VERIFY_SAYS(textOf(opened(run / "checkpoint-2", {.tag = "pytorch_model"})->findings),
                    "note several-models");
    }

    void withoutDeepSpeedAcceleratesModelsAreFiles() {
        const Scratch scratch;
        saveFile(scratch / "save/pytorch_model.bin");
        QVERIFY(opened(scratch / "save")->findings.empty());
        saveFile(scratch / "save/pytorch_model_1.bin");
        const Finding finding = opened(scratch / "save")->findings.at(0);
        VERIFY_SAYS(textOf({finding}), "warning several-models", "pytorch_model.bin, pytorch_model_1.bin");
        QVERIFY(!finding.offers(Remedy::ChooseTag));
    }

    void anAverageBesideTheShardsIsPointedOut() {
        VERIFY_SAYS(textOf(opened(testData("frameworks/diffusers-unet-ema-z2/output"))->findings),
                    "note other-models", "checkpoint-3/unet_ema");
    }
};

const bool kRunsTest = addSuite<RunsTest>(__FILE__);

}  // namespace lens::testing

#include "runs_test.moc"
