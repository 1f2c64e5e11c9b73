#include "core/formats/torch_archive.h"
#include "core/io/text_file.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class LightningTest : public QObject {
    Q_OBJECT

    static fs::path realRun() { return testData("frameworks/lightning-ema-state-z2"); }

    static ExportOptions into(const fs::path& file, const std::string& model = {}) {
        return {.destination = file, .format = std::string(kLightningFormat), .model = model, .verify = true};
    }

    static fs::path saveRun(const Scratch& scratch, const std::string& name, const char* version,
                            Py::Dict clientState = {}) {
        clientState.emplace_back("pytorch-lightning_version", version);
        SyntheticRun{.groups = {{{name, {2, 3}, noise(1)}}}, .clientState = clientState}.save(scratch /
                                                                                              "step");
        return scratch / "step";
    }

    static ExportPlan exported(const fs::path& run, const ExportOptions& options) {
        Job job;
        ExportPlan plan = planExport(opened(run), options, job);
        runExport(plan, job);
        return plan;
    }

    static fs::path weightsOf(const fs::path& file) {
        fs::path weights = file.parent_path() / "weights.safetensors";
        exportNow(file, {.destination = weights, .model = "state_dict"});
        return weights;
    }

private slots:
    void theFileHasTheMastersAndWhatLightningSavedBesideThem() {
        const Scratch scratch;
        const ExportPlan plan = exported(realRun() / "checkpoints", into(scratch / "model.ckpt"));
        VERIFY_NO_FAULT(faultAgainst(weightsOf(scratch / "model.ckpt"), realRun() / "truth.safetensors"));
        VERIFY_SAYS(plan.loadingCode, "load_from_checkpoint", "model.ckpt");
        VERIFY_SAYS(plan.purpose, "Lightning");

        const TorchArchive archive(opened(scratch / "model.ckpt")->clientStateFile);
        QCOMPARE(archive.root()["epoch"].integer(), 0);
        QCOMPARE(archive.root()["global_step"].integer(), 2);
        QCOMPARE(archive.root()["hyper_parameters"]["vocab"].integer(), 23);
        QCOMPARE(archive.root()["hyper_parameters"]["lr"].number(), 0.01);
        QVERIFY(archive.root().contains("ema"));
        QVERIFY(!archive.root().contains("ds_config"));
    }

    void averagedWeightsTakeThePlaceOfTheTrainedOnes() {
        const Scratch scratch;
        exportNow(realRun() / "checkpoints", into(scratch / "model.ckpt", "ema.params"));
        exportNow(scratch / "model.ckpt", {.destination = scratch / "net", .model = "state_dict.net"});
        VERIFY_NO_FAULT(faultAgainst(scratch / "net", realRun() / "truth-ema.safetensors"));
    }

    void aCallIsNeverCarriedOver() {
        const Scratch scratch;
        const Py arguments = Py::dict({{"width", 3}, {"greeting", Py::call("builtins", "print", {"hello"})}});
        const fs::path run = saveRun(scratch, "head.weight", "2.6.6", {{"hyper_parameters", arguments}});
        const ExportPlan plan = exported(run, into(scratch / "model.ckpt"));
        VERIFY_SAYS(textOf(plan.findings), "warning not-carried", "'greeting'", "builtins.print");
        VERIFY_SAYS(plan.loadingCode, "greeting=greeting");
        const std::string bytes = readWholeFile(scratch / "model.ckpt");
        VERIFY_SAYS(bytes, "width");
        QVERIFY(bytes.find("print") == std::string::npos);
    }

    void onlyTheWrappersOfOlderReleasesAreStripped() {
        for (const auto& [saved, version, wanted] :
             {std::tuple("_forward_module.head.weight", "2.0.9", "head.weight"),
              std::tuple("module.head.weight", "1.6.5", "head.weight"),
              std::tuple("module.head.weight", "2.6.6", "module.head.weight")}) {
            const Scratch scratch;
            exportNow(saveRun(scratch, saved, version), into(scratch / "model.ckpt"));
            VERIFY_NO_FAULT(
                faultAgainst(*opened(weightsOf(scratch / "model.ckpt")), {{wanted, {2, 3}, noise(1)}}));
        }
    }

    void aSelectionIsLoadedWithoutStrictness() {
        const Scratch scratch;
        ExportOptions options = into(scratch / "model.ckpt");
        options.names.exclude = {"net.0.*"};
        const ExportPlan plan = exported(realRun() / "checkpoints", options);
        VERIFY_SAYS(plan.loadingCode, "strict=False");
        VERIFY_SAYS(textOf(plan.findings), "warning partial-model");
    }

    void aFolderThatIsNamedLikeTheFileIsPointedOut() {
        const Scratch scratch;
        VERIFY_SAYS(textOf(exported(realRun() / "checkpoints", {scratch / "model.ckpt"}).findings), "warning",
                    "will be a folder", "format lightning");
    }

    void whatLightningCouldNotLoadIsRefused() {
        const Scratch scratch;
        const fs::path run = realRun() / "checkpoints";
        VERIFY_SAYS(exportError(realCheckpoint("z2-bf16-w3"), into(scratch / "model.ckpt")),
                    "not saved by Lightning", "--format bin");
        VERIFY_SAYS(exportError(run, into(scratch / "folder/")), "is one file", "model.ckpt");
        VERIFY_SAYS(exportError(run, into(scratch / "model.safetensors")), "not a name for the format");
        ExportOptions moments = into(scratch / "model.ckpt");
        moments.state = State::ExpAvg;
        VERIFY_SAYS(exportError(run, moments), "optimizer state");
    }
};

const bool kLightningTest = addSuite<LightningTest>(__FILE__);

}  // namespace lens::testing

#include "lightning_test.moc"
