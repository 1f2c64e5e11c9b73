#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class DiffusersTest : public QObject {
    Q_OBJECT

    static fs::path part(const fs::path& name) { return testData("frameworks/diffusers-unet-ema-z2") / name; }

    static ExportOptions into(const fs::path& folder) {
        return {.destination = folder,
                .modelFolder = true,
                .base = part("base-pipeline/unet"),
                .overwrite = true};
    }

    static fs::path copyOfPipeline(const Scratch& scratch) {
        fs::copy(part("base-pipeline"), scratch / "pipeline", fs::copy_options::recursive);
        writeFile(scratch / "pipeline/model_index.json", "{}");
        return scratch / "pipeline";
    }

private slots:
    void theFolderHasDiffusersNamesAndItsConfigUntouched() {
        const Scratch scratch;
        Job job;
        const ExportPlan plan = planExport(opened(part("output")), into(scratch / "out"), job);
        runExport(plan, job);
        VERIFY_NO_FAULT(
            faultAgainst(scratch / "out/diffusion_pytorch_model.safetensors", part("truth.safetensors")));
        QCOMPARE(readWholeFile(scratch / "out/config.json"),
                 readWholeFile(part("base-pipeline/unet/config.json")));
        VERIFY_SAYS(plan.loadingCode, "diffusers.UNet2DConditionModel.from_pretrained");
        VERIFY_SAYS(plan.purpose, "UNet2DConditionModel", "for diffusers");
    }

    void noUntrainedWeightsStayInAPipeline() {
        const Scratch scratch;
        const fs::path unet = copyOfPipeline(scratch) / "unet";
        writeFile(unet / "diffusion_pytorch_model.fp16.safetensors", "untrained");
        writeFile(unet / "diffusion_pytorch_model.bin", "untrained");
        ExportOptions options = into(unet);
        options.maxShardBytes = 8000;
        options.overwrite = false;
        const Snapshot before = snapshotOf(unet);
        VERIFY_SAYS(exportError(part("output"), options), "already holds", "--overwrite");
        QCOMPARE(snapshotOf(unet), before);

        options.overwrite = true;
        QCOMPARE(exportNow(part("output"), options).replaced.size(), 4U);  // with the config
        for (const std::string& name : listFolder(unet))
            QVERIFY(name.ends_with(".json") || name.starts_with("diffusion_pytorch_model-0000"));
        QCOMPARE(opened(unet)->location.path, unet / "diffusion_pytorch_model.safetensors.index.json");
        VERIFY_NO_FAULT(faultAgainst(unet, part("truth.safetensors")));
    }

    void weightsUnderOtherNamesDoNotGoIntoAPipeline() {
        const Scratch scratch;
        const fs::path unet = copyOfPipeline(scratch) / "unet";
        VERIFY_SAYS(exportError(part("output"), {.destination = unet, .overwrite = true}),
                    "diffusion_pytorch_model.safetensors", "would go on loading");
    }

    void aWholePipelineIsNeitherBaseNorDestination() {
        const Scratch scratch;
        const fs::path pipeline = copyOfPipeline(scratch);
        VERIFY_SAYS(exportError(part("output"), into(pipeline)), "whole diffusers pipeline", "unet");
        ExportOptions options = into(scratch / "out");
        options.base = pipeline;
        VERIFY_SAYS(exportError(part("output"), options), "whole diffusers pipeline", "unet");
    }
};

const bool kDiffusersTest = addSuite<DiffusersTest>(__FILE__);

}  // namespace lens::testing

#include "diffusers_test.moc"
