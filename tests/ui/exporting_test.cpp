#include <QCheckBox>
#include <QComboBox>
#include <QProgressBar>
#include <QSignalSpy>

#include "core/io/folder.h"
#include "tests/ui/driver.h"

namespace lens::testing {

class ExportingTest : public QObject {
    Q_OBJECT

    /// It takes far longer to export than a click does.
    static fs::path largeFile(const Scratch& scratch) {
        return sparseWeights(scratch / "large.safetensors", 1 << 27);
    }

private slots:
    void theMainJob() {
        const Scratch scratch;
        const fs::path run = realCheckpoint("z3-bf16-w3");
        Driver user;
        user.open(run);
        user.chooseTensor("blocks.1.up.weight");
        user.beginExport(scratch / "out");
        QVERIFY(user.get<QComboBox>("dtype").currentText().startsWith("bf16, as trained"));
        QVERIFY(!user.get<QWidget>("lora").isVisible() && !user.get<QCheckBox>("modelFolder").isChecked());
        user.chooseItem("dtype", "fp16");
        user.get<QComboBox>("format").setCurrentText("pytorch_model.bin");
        user.get<QComboBox>("shardSize").setCurrentText("2 kb");
        user.click("verify");
        user.waitForPreview();
        VERIFY_SAYS(user.textOf("command"), "--dtype fp16 --format bin --max-shard-size 2KB --verify");
        const std::string planned = user.rowsOf("plannedFiles");

        const QSignalSpy progress(user.get<QWidget>("exportProgress").findChild<QProgressBar*>(),
                                  &QProgressBar::valueChanged);
        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "Exported 20 tensors as fp16", "verified",
                    "Proved: the inputs' checksums", "not provable: ");
        QVERIFY(progress.contains({1000}));
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", run / "truth.safetensors", DType::F16));
        for (const std::string& name : listFolder(scratch / "out")) VERIFY_SAYS(planned, name + '\n');

        user.showPage("Shared weights");
        QTRY_VERIFY(
            user.textOf("verdict").ends_with("The tie survived the export: both names load as one tensor."));
    }

    void damageIsExportedOnlyWhenAskedAndIsNeverCalledVerified() {
        const Scratch scratch;
        const auto masters = SyntheticRun{.groups = {{{"a", {700}, noise(1)}}}}.save(scratch / "tag");
        flipBit(masters[1].file, masters[1].bytes.first);
        Driver user;
        user.open(scratch / "tag");
        user.beginExport(scratch / "out");
        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "The export failed", kRank1, "Export even if damaged");

        user.beginExport(scratch / "out");
        for (const char* control : {"verify", "more", "allowDamage"}) user.click(control);
        user.waitForPreview();
        user.click("startExport");
        const std::string outcome = user.outcomeOfExport();
        VERIFY_SAYS(outcome, "Exported 1 tensor", "Failed: the inputs' checksums", kRank1);
        QVERIFY(outcome.find("verified") == std::string::npos);
    }

    void cancelLeavesNothingAndTheTreeStaysUsable() {
        const Scratch scratch;
        Driver user;
        user.open(largeFile(scratch));
        user.beginExport(scratch / "out");
        user.click("startExport");
        QVERIFY(user.get<QWidget>("tree").isEnabled() && !user.get<QWidget>("export").isEnabled());
        user.clickText("Cancel");
        VERIFY_SAYS(user.outcomeOfExport(), "cancelled");
        QVERIFY(!fs::exists(scratch / "out") && user.get<QWidget>("export").isEnabled());
    }

    void closingTheWindowAsksAndCleansUp() {
        const Scratch scratch;
        Driver user;
        user.open(largeFile(scratch));
        user.beginExport(scratch / "out");
        user.click("startExport");
        QVERIFY(!user.window.close());
        user.click("stopAndQuit");
        QTRY_VERIFY(!user.window.isVisible());
        QVERIFY(!fs::exists(scratch / "out"));
    }

    void replacingAsksFirst() {
        const Scratch scratch;
        writeFile(scratch / "out/pytorch_model.bin", "earlier");
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3"));
        user.beginExport(scratch / "out");
        user.click("startExport");
        QVERIFY(!user.get<QWidget>("exportProgress").isVisible());
        user.click("replace");
        VERIFY_SAYS(user.outcomeOfExport(), "Exported");
        QVERIFY(listFolder(scratch / "out") ==
                std::vector<std::string>({"model.safetensors", "shardlens-receipt.json"}));
    }

    void badOptionsAreExplainedInTheDialog() {
        const Scratch scratch;
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3"));
        user.beginExport(scratch / "out");
        user.get<QComboBox>("shardSize").setCurrentText("huge");
        VERIFY_SAYS(user.textOf("planNotice"), "'huge' is not a shard size");
        QVERIFY(!user.get<QWidget>("startExport").isEnabled());
    }

    void theDialogTellsWhatOpeningFoundInItsOwnWords() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("llama-z3-bf16-w2");
        fs::remove(run / "latest");
        Driver user;
        user.open(run);
        user.beginExport(scratch / "out");
        VERIFY_SAYS(user.textOf("planNotice"), "Before you export", "no `latest` file", "No tokenizer");
        QVERIFY(user.textOf("planNotice").find("--") == std::string::npos);
        user.chooseInNextDialog(realCheckpoint("llama-z3-bf16-w2"));
        user.clickText("Choose the base…");
        VERIFY_SAYS(user.textOf("command"), "--base");
    }

    void aLoraRunMergesIntoAModelFolder() {
        const Scratch scratch;
        Driver user;
        user.open(realCheckpoint("llama-z3-bf16-w2-lora"));
        VERIFY_SAYS(user.rowsOf("tree", 2), "lora_A.default.weight|LoRA");
        user.beginExport(scratch / "out");
        VERIFY_SAYS(user.textOf("command"), "--model-folder --lora merge");
        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "AutoModelForCausalLM.from_pretrained");
        QVERIFY(opened(scratch / "out")->tensors.find("model.layers.0.self_attn.q_proj.weight") != nullptr);
    }

    void aSelectionPreviewsItsNames() {
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3"));
        user.chooseTensor("head.weight");
        user.get<QAction>("exportSelection").trigger();
        user.click("more");
        user.type("stripPrefix", "head.");
        user.waitForPreview();
        QCOMPARE(user.rowsOf("plannedNames", 3), "head.weight||\n\u2002→\u2002weight|53 × 13|bf16\n");
    }
};

const bool kExportingTest = addSuite<ExportingTest>(__FILE__);

}  // namespace lens::testing

#include "exporting_test.moc"
