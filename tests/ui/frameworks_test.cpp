#include <QComboBox>

#include "tests/ui/driver.h"

namespace lens::testing {

/// From the folder of a Lightning, diffusers or accelerate run to what that library loads.
class FrameworksTest : public QObject {
    Q_OBJECT

    static fs::path lightning() { return testData("frameworks/lightning-ema-state-z2"); }

    static void verifyLightningFile(const fs::path& file, const fs::path& truth,
                                    const std::string& module = "") {
        const CheckpointPtr written = opened(file);
        QVERIFY(written->facts.isLightning);
        const auto model = std::ranges::find(written->savedModels, "state_dict", &SavedModel::name);
        QVERIFY(model != written->savedModels.end());
        const CheckpointPtr expected = opened(truth);
        for (const Tensor& tensor : expected->tensors) {
            const Tensor* found = model->tensors.find(module + tensor.name);
            QVERIFY2(found != nullptr && valuesOf(found->weights()) == valuesOf(tensor.weights()),
                     tensor.name.c_str());
        }
    }

private slots:
    void aLightningRunGivesALightningFileAndStaysARun() {
        const Scratch scratch;
        fs::copy(lightning() / "checkpoints", scratch / "run", fs::copy_options::recursive);
        Driver user;
        user.open(scratch / "run");
        const fs::path step = user.window.document()->info().location.path;
        user.click("export");
        user.waitForPreview();
        const fs::path file = scratch / "run/export-epoch=0-step=2/model.ckpt";
        QCOMPARE(user.textOf("destination"), at(file).string());
        VERIFY_SAYS(user.textOf("purpose"), "Lightning", "load_from_checkpoint");
        VERIFY_SAYS(user.textOf("command"), "--format lightning");
        for (const char* control : {"modelFolder", "base", "shardSize"})
            QVERIFY2(!user.get<QWidget>(control).isVisible(), control);

        user.exportInFp32();
        VERIFY_SAYS(user.outcomeOfExport(), ".load_from_checkpoint(");
        verifyLightningFile(scratch / "run/export-epoch=0-step=2-fp32/model.ckpt",
                            lightning() / "truth.safetensors");
        QCOMPARE(at(opened(scratch / "run")->location.path), step);
    }

    void theDestinationFollowsTheFormat() {
        Driver user;
        user.open(lightning() / "checkpoints");
        user.click("export");
        auto& format = user.get<QComboBox>("format");
        const auto afterChoosing = [&](const char* title, const char* typed) {
            user.type("destination", typed);
            format.setCurrentText(title);
            return user.textOf("destination");
        };
        QCOMPARE(afterChoosing("safetensors", "out/model.ckpt"), "out");
        QVERIFY(user.get<QWidget>("modelFolder").isVisible());
        QCOMPARE(afterChoosing("Lightning checkpoint", "out/v1.5"), "out/v1.5/model.ckpt");
        QCOMPARE(afterChoosing("pytorch_model.bin", "out/best.ckpt"), "out/best");
        QCOMPARE(afterChoosing("Lightning checkpoint", "out/best.ckpt"), "out/best.ckpt");
        user.type("destination", "out/best.pt");
        VERIFY_SAYS(user.textOf("command"), "best.pt", "--format lightning");
        QCOMPARE(afterChoosing("safetensors", "model.ckpt"), "model");
    }

    void averagedWeightsAreAChoiceOfModel() {
        const Scratch scratch;
        Driver user;
        user.open(lightning() / "checkpoints");
        user.beginExport(scratch / "ema.ckpt");
        auto& model = user.get<QComboBox>("model");
        QCOMPARE(model.currentText(), "The trained weights");
        model.setCurrentIndex(model.findText("ema.params", Qt::MatchStartsWith));
        VERIFY_SAYS(user.textOf("command"), "--format lightning --model ema.params");
        user.exportInFp32();
        verifyLightningFile(scratch / "ema.ckpt", lightning() / "truth-ema.safetensors", "net.");
    }

    void aPlainLightningFileGivesItsWeightsAlone() {
        const Scratch scratch;
        exportNow(lightning() / "checkpoints",
                  {.destination = scratch / "last.ckpt", .format = std::string(kLightningFormat)});
        Driver user;
        user.open(scratch / "last.ckpt");
        user.click("export");
        user.get<QComboBox>("format").setCurrentText("safetensors");
        user.exportInFp32();
        VERIFY_NO_FAULT(faultAgainst(scratch / "export-last", lightning() / "truth.safetensors"));
    }

    void aDiffusersRunAsksForItsBase() {
        const Scratch scratch;
        const fs::path run = testData("frameworks/diffusers-unet-ema-z2");
        Driver user;
        user.open(run / "output");
        user.openExportDialog(scratch / "unet");
        user.waitForRefusal();
        VERIFY_SAYS(user.textOf("planNotice"), "Where is the base model?");
        user.chooseInNextDialog(run / "base-pipeline/unet");
        user.clickText("Choose the base…");
        user.exportInFp32();
        VERIFY_SAYS(user.outcomeOfExport(), "for diffusers",
                    "diffusers.UNet2DConditionModel.from_pretrained");
        VERIFY_NO_FAULT(
            faultAgainst(scratch / "unet/diffusion_pytorch_model.safetensors", run / "truth.safetensors"));
    }

    void aDiffusersAdapterIsLedToItsPipeline() {
        const Scratch scratch;
        const fs::path run = testData("frameworks/diffusers-unet-lora-z2");
        Driver user;
        user.open(run / "output");
        user.openExportDialog(scratch / "lora");
        user.type("loraAlpha", "4");
        user.waitForPreview();
        VERIFY_SAYS(user.textOf("planNotice"), "Before you export", "look like a diffusers model's");
        user.chooseInNextDialog(run / "base-pipeline/unet");
        user.clickText("Choose the base…");
        user.waitForPreview();
        VERIFY_SAYS(user.textOf("purpose"), "for a diffusers pipeline");
        QVERIFY(user.textOf("planNotice").find("look like") == std::string::npos);
        user.exportInFp32();
        VERIFY_NO_FAULT(faultAgainst(scratch / "lora/pytorch_lora_weights.safetensors",
                                     run / "truth-adapter.safetensors"));
    }
};

const bool kFrameworksTest = addSuite<FrameworksTest>(__FILE__);

}  // namespace lens::testing

#include "frameworks_test.moc"
