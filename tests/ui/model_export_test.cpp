#include <QAbstractItemView>
#include <QCheckBox>
#include <QComboBox>
#include <QDialog>
#include <QLineEdit>

#include "tests/ui/driver.h"
#include "ui/bridge/strings.h"

namespace lens::testing {

/// What the export dialog detects and preselects, so that the result loads where the user takes it.
class ModelExportTest : public QObject {
    Q_OBJECT

    static fs::path llama() { return realCheckpoint("llama-z3-bf16-w2"); }
    static fs::path mixtral() { return testData("architectures/mixtral"); }

    /// A run of a wrapper that holds the real Llama as `module`, beside other parameters.
    static fs::path wrappedLlama(const Scratch& scratch, const std::string& module,
                                 Parameters parameters = {}) {
        const CheckpointPtr truth = opened(llama() / "truth.safetensors");
        for (const Tensor& tensor : truth->tensors) {
            const Values real = [values = valuesOf(tensor.weights())](int64_t i) {
                return static_cast<float>(values[i]);
            };
            parameters.push_back({module + '.' + tensor.name, tensor.weights().shape(), real});
        }
        SyntheticRun{.groups = {parameters}}.save(scratch / "run/global_step1");
        writeFile(scratch / "run/latest", "global_step1");
        fs::copy_file(llama() / "config.json", scratch / "run/config.json");
        return scratch / "run";
    }

    static std::vector<double> valuesIn(const fs::path& path, const std::string& name) {
        return valuesOf(*opened(path)->sourceOf({name}));
    }

private slots:
    void aPlainRunShowsNoneOfTheseChoices() {
        const Scratch scratch;
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3"));
        user.beginExport(scratch / "out");
        user.click("more");
        for (const char* control : {"model", "lora", "loraAlpha", "base", "naming"})
            QVERIFY2(!user.get<QWidget>(control).isVisible(), control);
        QCOMPARE(user.get<QComboBox>("format").count(), 2);
        VERIFY_SAYS(user.textOf("purpose"), "Bare weights", "PyTorch");
    }

    void expertsArePublishedAndTheNamesTabSaysHow() {
        const Scratch scratch;
        Driver user;
        user.open(mixtral());
        user.beginExport(scratch / "out");
        VERIFY_SAYS(user.textOf("purpose"), "MixtralForCausalLM", "transformers");
        const std::string experts = "\u2002→\u2002model.layers.1.block_sparse_moe.experts.";
        VERIFY_SAYS(user.rowsOf("plannedNames", 2), "\nmodel.norm.weight|16\n",
                    "\nmodel.layers.1.mlp.experts.gate_up_proj|split in 6\n",
                    "\nmodel.layers.1.mlp.experts.down_proj|split in 3\n" + experts +
                        "0.w2.weight|16 × 24\n" + experts + "1.w2.weight|16 × 24\n" + experts +
                        "2.w2.weight|16 × 24\n");
        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "MixtralForCausalLM", "AutoModelForCausalLM.from_pretrained");
        VERIFY_NO_FAULT(
            faultAgainst(scratch / "out", mixtral() / "truth-published/model.safetensors", DType::BF16));
    }

    void theNamesFollowTheModelFolderUnlessChosen() {
        const Scratch scratch;
        Driver user;
        user.open(mixtral());
        user.beginExport(scratch / "out");
        user.click("more");
        auto& naming = user.get<QComboBox>("naming");
        naming.setCurrentText("As trained");
        user.waitForPreview();
        VERIFY_SAYS(user.textOf("command"), "--names live --model-folder");
        QVERIFY(user.rowsOf("plannedNames").find("block_sparse_moe") == std::string::npos);

        naming.setCurrentText("As the model is published");
        user.click("modelFolder");
        QCOMPARE(naming.currentText(), "As trained");
        QVERIFY(user.textOf("command").find("--names") == std::string::npos);
        naming.setCurrentText("As the model is published");
        user.waitForPreview();
        VERIFY_SAYS(user.textOf("command"), "--names published");
        VERIFY_SAYS(user.rowsOf("plannedNames"), "block_sparse_moe");
    }

    void aWrappersOnlyModelNeedsNoChoice() {
        const Scratch scratch;
        Driver user;
        user.open(wrappedLlama(scratch, "llm"));
        user.beginExport(scratch / "out");
        QVERIFY(!user.get<QWidget>("model").isVisible());
        VERIFY_SAYS(user.rowsOf("plannedNames"), "llm.model.norm.weight\n\u2002→\u2002model.norm.weight\n");
    }

    void theModelThatFitsIsPreselected() {
        const Scratch scratch;
        Driver user;
        user.open(wrappedLlama(scratch, "<b>actor's", {{"critic.transformer.wte.weight", {8, 4}, noise(1)}}));
        user.beginExport(scratch / "out");
        auto& model = user.get<QComboBox>("model");
        QVERIFY(model.isVisible() && model.currentText().startsWith("<b>actor's"));
        VERIFY_SAYS(user.textOf("command"), R"(--model '<b>actor'\''s' --model-folder)");

        user.click("modelFolder");
        user.waitForPreview();
        QCOMPARE(model.currentText(), "Everything, as saved");
        VERIFY_SAYS(user.rowsOf("plannedNames"), "<b>actor's.model.norm.weight",
                    "critic.transformer.wte.weight");
    }

    void anAmbiguousModelMustBeChosen() {
        const Scratch scratch;
        const fs::path ppo = testData("frameworks/ppo-wrapper-z2");
        Driver user;
        user.open(ppo / "output");
        user.openExportDialog(scratch / "out");
        user.waitForRefusal();
        VERIFY_SAYS(user.textOf("planNotice"), "Which model?", "policy", "value_model");
        QVERIFY(!user.get<QWidget>("startExport").isEnabled());

        auto& model = user.get<QComboBox>("model");
        user.clickText("Choose the model");
        QVERIFY(model.view()->isVisible());
        model.hidePopup();
        model.setCurrentIndex(model.findText("policy", Qt::MatchStartsWith));
        user.exportInFp32();
        QVERIFY(valuesIn(scratch / "out", "model.norm.weight") ==
                valuesIn(ppo / "truth.safetensors", "policy.model.norm.weight"));
    }

    void aModelFolderWithNoConfigAsksForTheBase() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("llama-z3-bf16-w2");
        fs::create_directory(scratch / "base");
        fs::rename(run / "config.json", scratch / "base/config.json");
        Driver user;
        user.open(run);
        user.beginExport(scratch / "out");
        QVERIFY(!user.get<QCheckBox>("modelFolder").isChecked());
        user.click("modelFolder");
        user.waitForRefusal();
        VERIFY_SAYS(user.textOf("planNotice"), "Where is the base model?", "config.json");
        user.chooseInNextDialog(scratch / "base");
        user.clickText("Choose the base…");
        user.waitForPreview();
        VERIFY_SAYS(user.textOf("purpose"), "LlamaForCausalLM");
        VERIFY_SAYS(user.textOf("command"), "--model-folder --base " + at(scratch / "base").string());
    }

    void aLoraRunWithNoModelConfigGivesItsAdapterOrAsksForTheBase() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("llama-z3-bf16-w2-lora");
        fs::remove(run / "config.json");
        Driver user;
        user.open(run);
        user.beginExport(scratch / "out");
        VERIFY_SAYS(user.textOf("command"), "--lora adapter");
        user.get<QComboBox>("lora").setCurrentText("Merged into a full model");
        user.waitForRefusal();
        VERIFY_SAYS(user.textOf("planNotice"), "Where is the base model?");
        user.click("modelFolder");
        user.exportInFp32();
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", run / "truth-merged.safetensors", DType::F32, 1e-6));
    }

    void aLoraRunWithNoAdapterConfigAsksForItsAlpha() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("llama-z3-bf16-w2-lora");
        fs::remove(run / "adapter_config.json");
        Driver user;
        user.open(run);
        user.openExportDialog(scratch / "out");
        user.waitForRefusal();
        VERIFY_SAYS(user.textOf("planNotice"), "What was LoRA's alpha?", "adapter_config.json");
        user.clickText("Enter the alpha");
        QCOMPARE(user.window.findChild<QDialog*>()->focusWidget(), &user.get<QWidget>("loraAlpha"));
        for (const char* mistyped : {"8,0", "eight", "-8", "0", "nan"}) {
            user.type("loraAlpha", mistyped);
            QTRY_VERIFY2(user.textOf("planNotice").find("must be a number") != std::string::npos, mistyped);
            QVERIFY(!user.get<QWidget>("startExport").isEnabled());
            user.type("loraAlpha", " 8 ");
            user.waitForPreview();
        }
        VERIFY_SAYS(user.textOf("command"), "--lora merge --lora-alpha 8");
        user.click("modelFolder");  // which would drop the tied head
        user.exportInFp32();
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", run / "truth-merged.safetensors", DType::F32, 1e-6));
    }

    void whatCannotBeMergedLeadsToItsAdapter() {
        const Scratch scratch;
        Driver user;
        user.open(testData("lora/dora/live.bin"));
        user.openExportDialog(scratch / "out");
        QVERIFY(!user.get<QWidget>("loraAlpha").isVisible());
        user.get<QComboBox>("lora").setCurrentText("Merged into a full model");
        user.click("modelFolder");
        user.waitForRefusal();
        VERIFY_SAYS(user.textOf("planNotice"), "Cannot export", "DoRA");
        user.clickText("Take the adapter alone");
        user.exportInFp32();
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", testData("lora/dora/truth-adapter.safetensors")));
    }

    void theDialogFitsASmallScreenWithEveryOptionUnfolded() {
        const Scratch scratch;
        Driver user;
        user.open(realCheckpoint("llama-z3-bf16-w2-lora"));
        user.beginExport(scratch / "out");
        user.click("more");
        QCoreApplication::processEvents();
        const auto* dialog = user.window.findChild<QDialog*>();
        QVERIFY(QRect(0, 0, 1366, 700).contains(dialog->rect()));
    }
};

const bool kModelExportTest = addSuite<ModelExportTest>(__FILE__);

}  // namespace lens::testing

#include "model_export_test.moc"
