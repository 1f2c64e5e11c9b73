#include <cmath>

#include "core/io/folder.h"
#include "core/values/step_choice.h"
#include "tests/support/runs.h"

namespace lens::testing {

class StepsTest : public QObject {
    Q_OBJECT

    static ExportResult exportMean(const fs::path& run, const ExportOptions& options) {
        const std::vector<RunStep> steps = listedRun(run).steps;
        return exportNow(steps.back().save.path, optionsForMean(options, steps));
    }

    static std::string refusalOfMean(const SyntheticRun& first, const SyntheticRun& second) {
        const Scratch scratch;
        saveStep(scratch / "run", 1, first);
        saveStep(scratch / "run", 2, second);
        const std::string error =
            errorOf([&] { exportMean(scratch / "run", {.destination = scratch / "out"}); });
        return fs::exists(scratch / "out") ? "something was written" : error;
    }

    static bool isSkipped(const fs::path& run, const ExportOptions& options) {
        const RunStep step = listedRun(run).steps.back();
        return exportNow(step.save.path, optionsForStep(options, step)).outcome ==
               ExportResult::Outcome::AlreadyPublished;
    }

    static Values constant(float value) {
        return [value](int64_t /*index*/) { return value; };
    }

private slots:
    void stepsOfOtherRanksAverageAndKeepTheirTies() {
        const Scratch scratch;
        const std::vector<std::pair<std::string, std::string>> ties{{"head", "embed"}};
        saveStep(scratch / "run", 1, {.groups = {{{"embed", {7}, constant(1)}}}, .ties = ties});
        saveStep(scratch / "run", 2,
                 {.stage = 2, .ranks = 3, .groups = {{{"embed", {7}, constant(4)}}}, .ties = ties});
        exportMean(scratch / "run", {.destination = scratch / "out", .format = "bin", .verify = true});
        const CheckpointPtr mean = opened(scratch / "out");
        QVERIFY(valuesOf(mean->tensors.find("head")->weights()) == std::vector<double>(7, 2.5));
        QCOMPARE(mean->ties.size(), 1U);
    }

    void anotherConfigIsAWarning() {
        const Scratch scratch;
        for (const int step : {1, 2}) {
            saveStep(scratch / "run", step, {.groups = {{{"w", {7}, noise(step)}}}});
            writeFile(scratch / "run" / ("checkpoint-" + std::to_string(step)) / "config.json",
                      "{\"rope_theta\": " + std::to_string(step) + '}');
        }
        const std::vector<RunStep> steps = listedRun(scratch / "run").steps;
        Job job;
        const ExportPlan plan =
            planExport(opened(scratch / "run"), optionsForMean({.destination = scratch / "out"}, steps), job);
        VERIFY_SAYS(textOf(plan.findings), "warning other-config", "checkpoint-1");
    }

    /// In fp32 the mean falls on a tie between two 16-bit numbers, which would then go to the even one.
    void theMeanIsRoundedOnce() {
        for (const auto& [dtype, bits] : {std::pair(DType::BF16, 8), std::pair(DType::F16, 11)}) {
            const Scratch scratch;
            const float tie = 1 + std::ldexp(1.0F, -bits);
            for (const int step : {1, 2, 3})
                saveStep(scratch / "run", step,
                         {.groups = {{{"w", {1}, constant(step == 2 ? std::nextafter(tie, 2.0F) : tie)}}}});
            exportMean(scratch / "run", {.destination = scratch / "out", .dtype = dtype});
            QCOMPARE(valuesOf(opened(scratch / "out")->tensors.at(0).weights())[0],
                     1 + std::ldexp(1.0, 1 - bits));
        }
    }

    void stepsThatDoNotMatchAreRefused() {
        const Parameter a{"a", {2, 3}, noise(1)};
        const Parameter b{"b", {2, 3}, noise(2)};
        const SyntheticRun both{.groups = {{a, b}}};
        VERIFY_SAYS(refusalOfMean({.groups = {{a}}}, both), "b is absent in checkpoint-1");
        VERIFY_SAYS(refusalOfMean(both, {.groups = {{a}}}), "b is present in checkpoint-1");
        VERIFY_SAYS(refusalOfMean({.groups = {{a, {"b", {3, 2}, noise(2)}}}}, both), "b is 3 × 2 in",
                    "but 2 × 3 in checkpoint-2");
        VERIFY_SAYS(refusalOfMean(both, {.groups = {{a}}, .ties = {{"b", "a"}}}), "but tied to another");
        VERIFY_SAYS(refusalOfMean({.groups = {{a, {"b", {2, 3}, planted(noise(2), 4, NAN)}}}}, both),
                    "b holds NaN or Inf in checkpoint-1");
        const SyntheticRun lora{.groups = {{{"fc.lora_A.default.weight", {2, 3}, noise(1)}}}};
        VERIFY_SAYS(refusalOfMean(lora, lora), "factor of LoRA", "--lora merge");
    }

    void everyStepOfAMeanIsProved() {
        for (const int damaged : {1, 2, 3}) {
            const Scratch scratch;
            for (const int step : {1, 2, 3}) {
                const auto shards =
                    saveStep(scratch / "run", step, {.groups = {{{"w", {700}, noise(step)}}}});
                if (step == damaged) flipBit(shards[1].file, shards[1].bytes.first);
            }
            VERIFY_SAYS(errorOf([&] { exportMean(scratch / "run", {.destination = scratch / "out"}); }),
                        "checkpoint-" + std::to_string(damaged), kRank1);
            QVERIFY(!fs::exists(scratch / "out"));
        }
    }

    void aForeignRankInAnEarlierStepStopsTheMean() {
        const Scratch scratch;
        const auto save = [&](const char* run, int step, int seed) {
            return saveStep(scratch / run, step, {.stage = 2, .groups = {{{"w", {700}, noise(seed)}}}})[1]
                .file;
        };
        const fs::path own = save("run", 1, 1);
        save("run", 2, 2);
        fs::copy_file(save("other", 1, 3), own, fs::copy_options::overwrite_existing);
        VERIFY_SAYS(errorOf([&] { exportMean(scratch / "run", {.destination = scratch / "out"}); }),
                    own.native(), "16-bit copy");
    }

    void aStepIsSkippedOnlyForThisVeryExport() {
        const Scratch scratch;
        const fs::path run = scratch / "run";
        saveStep(run, 1, {.groups = {{{"w", {700}, noise(1)}}}});
        ExportOptions options{.destination = scratch / "out"};
        QVERIFY(!isSkipped(run, options) && isSkipped(run, options));
        QVERIFY(listFolder(scratch / "out") == std::vector<std::string>{"checkpoint-1"});

        options.overwrite = true;
        options.verify = true;
        QVERIFY(!isSkipped(run, options) && isSkipped(run, options));
        flipBit(scratch / "out/checkpoint-1/model.safetensors", 2000);
        QVERIFY(!isSkipped(run, options) && isSkipped(run, options));
        saveStep(run, 1, {.groups = {{{"w", {700}, noise(2)}}}});
        options.overwrite = false;
        VERIFY_SAYS(errorOf([&] { isSkipped(run, options); }), "already holds");
    }

    void weightsWithoutChecksumsAreComparedBeforeTheyAreSkipped() {
        const Scratch scratch;
        const fs::path file = scratch / "run/checkpoint-1/model.safetensors";
        saveWeights(scratch / "w.bin", {{"w", {7000}, noise(1)}});
        exportNow(scratch / "w.bin", {.destination = file});
        const ExportOptions options{.destination = scratch / "out", .overwrite = true};
        QVERIFY(!isSkipped(scratch / "run", options) && isSkipped(scratch / "run", options));
        flipBit(file, 5000);
        QVERIFY(!isSkipped(scratch / "run", options));
    }

    void lightningsFilesAverageWithoutTheirOptimizerAndAreSkippedWithoutAReceipt() {
        const Scratch scratch;
        const fs::path run = scratch / "run";
        for (const int step : {1, 2}) {
            const Py tensor = Py::tensor({4}, constant(static_cast<float>(step)));
            Py::dict({{"pytorch-lightning_version", "2.5.0"},
                      {"state_dict", Py::dict({{"fc.weight", tensor}})},
                      {"optimizer_states", Py::list({Py::dict({{"exp_avg", Py::tensor({4}, noise(1))}})})}})
                .save(run / ("step=" + std::to_string(step) + ".ckpt"));
        }
        exportMean(run, {.destination = scratch / "mean"});
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "mean"), {{"fc.weight", {4}, constant(1.5)}}));

        ExportOptions options{.destination = scratch / "out", .format = "lightning"};
        QVERIFY(!isSkipped(run, options) && isSkipped(run, options));
        flipBit(scratch / "out/step=2.ckpt", 100);
        VERIFY_SAYS(errorOf([&] { isSkipped(run, options); }), "already holds");
    }

    void aStepIsNeverExportedIntoItselfOrAnotherRunsStep() {
        const Scratch scratch;
        for (const char* run : {"run", "other"}) {
            saveStep(scratch / run, 1, {.groups = {{{"w", {7}, noise(1)}}}});
            const Snapshot before = snapshotOf(scratch / run);
            VERIFY_SAYS(errorOf([&] {
                            isSkipped(scratch / "run", {.destination = scratch / run, .overwrite = true});
                        }),
                        "is a step of a run");
            QVERIFY(snapshotOf(scratch / run) == before);
        }
    }

    void aStepThatIsNamedLikeAFileStillGetsAFolder() {
        const Scratch scratch;
        SyntheticRun{.groups = {{{"w", {7}, noise(1)}}}}.save(scratch / "run/iter_500.pth");
        QVERIFY(!isSkipped(scratch / "run", {.destination = scratch / "out"}));
        QVERIFY(isFile(scratch / "out/iter_500.pth/model.safetensors"));
    }
};

const bool kStepsTest = addSuite<StepsTest>(__FILE__);

}  // namespace lens::testing

#include "steps_test.moc"
