#include "core/analysis/check.h"
#include "core/formats/json.h"
#include "core/io/folder.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Checkpoints that DeepSpeed saved, against what its live engine held.
class RealCheckpointsTest : public QObject {
    Q_OBJECT

    static fs::path current() { return realCheckpoint(QTest::currentDataTag()); }

    static void addRows(const char* requiredFile = "truth.json") {
        QTest::addColumn<int>("unused");
        for (const std::string& name : listFolder(testData("checkpoints"))) {
            if (isFile(realCheckpoint(name) / requiredFile)) QTest::newRow(name.c_str()) << 0;
        }
    }

private slots:
    void exportsExactly_data() { addRows(); }
    void exportsExactly() {
        const Scratch scratch;
        exportNow(current(), {.destination = scratch / "a", .format = "bin", .verify = true});
        VERIFY_NO_FAULT(faultAgainst(scratch / "a", current() / "truth.safetensors"));
        exportNow(current(), {.destination = scratch / "b", .dtype = DType::BF16, .maxShardBytes = 2000});
        VERIFY_NO_FAULT(faultAgainst(scratch / "b", current() / "truth.safetensors", DType::BF16));
    }

    void isDescribedAsItWasTrained_data() { addRows(); }
    void isDescribedAsItWasTrained() {
        const Json truth = readJsonFile(current() / "truth.json");
        const CheckpointPtr checkpoint = opened(current());
        QCOMPARE(checkpoint->facts.zeroStage.value_or(-1), truth["stage"].get<int>());
        QCOMPARE(checkpoint->facts.grid.worldSize(), truth["world_size"].get<int>());
        QCOMPARE(std::string(nameOf(*checkpoint->facts.precision)), truth["precision"].get<std::string>());
        for (const Tensor& tensor : checkpoint->tensors) {
            QCOMPARE(tensor.owner, truth["ties"].value(tensor.name, ""));
            const auto isIn = [&](const char* list) {
                return std::ranges::count(truth[list], Json(tensor.name)) > 0;
            };
            QVERIFY2(tensor.kind == (isIn("frozen")    ? TensorKind::Frozen
                                     : isIn("buffers") ? TensorKind::Buffer
                                                       : TensorKind::Parameter),
                     tensor.name.c_str());
        }
    }

    void passesTheCheck_data() { addRows(); }
    void passesTheCheck() {
        Job job;
        const Findings findings = check(*opened(current()), job);
        QVERIFY2(countOf(findings, Severity::Error) == 0, textOf(findings).c_str());
    }

    void hasAdamsMoments_data() { addRows("truth-moments.safetensors"); }
    void hasAdamsMoments() {
        VERIFY_NO_FAULT(faultInMoments(*opened(current()), current() / "truth-moments.safetensors"));
    }

    void subGroupsFoldIntoTheirOptimizerGroup() {
        const CheckpointPtr checkpoint = opened(realCheckpoint("z3-fp16-w2-subgroups"));
        QCOMPARE(checkpoint->groups.size(), 2U);
        QCOMPARE(checkpoint->groups[checkpoint->tensors.find("blocks.1.down.weight")->group].weightDecay,
                 0.1);
        QCOMPARE(checkpoint->groups[checkpoint->tensors.find("blocks.1.down.bias")->group].weightDecay, 0.0);
    }

    void theGridIsKnown() {
        QCOMPARE(opened(realCheckpoint("moe-z2-bf16-w4-ep2"))->facts.grid.expert, 2);
        QCOMPARE(opened(realCheckpoint("pipe-z1-bf16-w4-pp2"))->facts.grid.pipeline, 2);
        QCOMPARE(opened(realCheckpoint("llama-z1-bf16-w4-tp2"))->facts.grid.tensor, 2);
    }

    void whatWasNotSavedIsSaid() {
        VERIFY_SAYS(textOf(opened(realCheckpoint("v0.18-z0-bf16-w2"))->findings), "warning 16-bit-only",
                    "bf16");
        VERIFY_SAYS(textOf(opened(realCheckpoint("z3-bf16-w2-frozen-excluded"))->findings),
                    "warning frozen-not-saved");
    }
};

const bool kRealCheckpointsTest = addSuite<RealCheckpointsTest>(__FILE__);

}  // namespace lens::testing

#include "real_checkpoints_test.moc"
