#include <fmt/format.h>

#include <cmath>
#include <cstdlib>

#include "core/base/text.h"
#include "core/formats/json.h"
#include "core/values/deletion.h"
#include "tests/support/faults.h"
#include "tests/support/runs.h"

namespace lens::testing {

class HistoryTest : public QObject {
    Q_OBJECT

    /// What a weight is at a step, given what sound training makes of it.
    using Fault = std::function<float(const std::string& name, int step, float sound)>;

    /// Six layers, whose every element moves by a twentieth of a matrix's size in each step. Biases start at
    /// zero.
    static void train(const fs::path& run, const std::vector<int>& steps, const Fault& fault) {
        for (const int step : steps) {
            Parameters parameters;
            for (int seed = 0; seed < 13; ++seed) {
                const bool isBias = seed % 2 == 1;
                const std::string name =
                    seed == 12 ? "head.weight"
                               : fmt::format("layers.{}.fc.{}", seed / 2, isBias ? "bias" : "weight");
                const auto values = [=](int64_t i) {
                    const float moved = 0.05F * static_cast<float>(step) * noise(seed + 100)(i);
                    return fault(name, step, (isBias ? 0 : noise(seed)(i)) + moved);
                };
                parameters.push_back({name, isBias ? Shape{16} : Shape{16, 16}, values});
            }
            saveStep(run, step, {.groups = {parameters}});
        }
    }

    /// "layers.2.fc.weight@3 ".
    static std::string jumpsOf(const std::vector<int>& steps, const Fault& fault) {
        const Scratch scratch;
        train(scratch / "run", steps, fault);
        const History history = historyOf(scratch / "run");
        std::string text;
        for (const auto& [finding, step] : history.findings) {
            for (const std::string& name :
                 finding.code == Code::Jump ? finding.tensors : std::vector<std::string>())
                text += fmt::format("{}@{} ", name, *history.run.steps[*step].number);
        }
        return text;
    }

    static Fault scaled(const std::string& tensor, int from, float factor) {
        return [=](const std::string& name, int step, float sound) {
            return name.ends_with(tensor) && step >= from ? sound * factor : sound;
        };
    }

    static size_t numberOf(const History& history, const std::string& name) {
        return std::ranges::find(history.tensors, name, &TracedTensor::name) - history.tensors.begin();
    }

    static std::string lossesOf(const fs::path& run, const std::vector<size_t>& steps) {
        return separatedBy(DeletionCost::of(historyOf(run), steps).losses(), "\n");
    }

private slots:
    void theFiguresAreThoseOfTheLiveModel() {
        const History history = historyOf(testData("runs/sft-faulty"));
        const Json truth = readJsonFile(testData("runs/sft-faulty/truth.json"));
        for (const auto& [name, norms] : truth["norm"].items()) {
            for (size_t step = 0; step < 3; ++step) {
                const TensorTrace trace = history.steps[step]->of(numberOf(history, name));
                const Json& change = truth["change"][name][step];
                QVERIFY(std::abs(trace.norm / norms[step].get<double>() - 1) < 1e-12);
                QVERIFY(step == 0 ? std::isnan(trace.change)
                                  : std::abs(trace.change - change.get<double>()) < 1e-10);
            }
        }
        QCOMPARE(history.findings.size(), 1U);
        VERIFY_SAYS(textOf(history.findings, history.run), "checkpoint-12 warning jump",
                    "model.layers.6.mlp.down_proj.weight jumped by 60 times its norm",
                    "checkpoint-8 is the last");
        QCOMPARE(history.healthOf(2), "jump, outlier, dead rows, never updated");
    }

    void aJumpIsNamedAtItsFirstStep() {
        const std::string tensor = "layers.2.fc.weight";
        for (const float factor : {2.0F, 0.01F, 0.0F, 50.0F, NAN}) {
            QCOMPARE(jumpsOf({1, 2, 3, 4}, scaled(tensor, 3, factor)), tensor + "@3 ");
            QCOMPARE(jumpsOf({1, 2}, scaled(tensor, 2, factor)), tensor + "@2 ");
        }
        QCOMPARE(jumpsOf({1, 2, 3, 4}, scaled("head.weight", 2, 3)), "head.weight@2 ");
        QCOMPARE(jumpsOf({1, 2, 3, 4, 5},
                         [&](const std::string& name, int step, float sound) {
                             return name == tensor && step > 2 ? sound * std::pow(10.0F, step - 2.0F) : sound;
                         }),
                 tensor + "@3 ");
    }

    void aWholeModelMayJumpAtOnce() {
        const std::string jumps = jumpsOf({1, 2, 3}, scaled("weight", 3, 8));
        QCOMPARE(std::ranges::count(jumps, '@'), 7);
        VERIFY_SAYS(jumps, "layers.0.fc.weight@3", "head.weight@3");
        for (const float factor : {100.0F, 0.0F})
            QCOMPARE(std::ranges::count(jumpsOf({1, 2}, scaled("fc.weight", 2, factor)), '@'), 6);
    }

    void soundTrainingHasNoJump() {
        const Fault none = scaled("nothing", 0, 1);
        QCOMPARE(jumpsOf({0, 1, 2, 3}, none), "");
        QCOMPARE(jumpsOf({1, 2, 100, 101}, none), "");
        QCOMPARE(jumpsOf({1, 2, 3}, scaled("layers.2.fc.weight", 0, 0.5F)), "");
        const Fault headLeapsAtFirst = [](const std::string& name, int step, float sound) {
            return name == "head.weight" && step > 1 ? sound + sound * std::sin(sound * 1e4F) : sound;
        };
        QCOMPARE(jumpsOf({1, 2}, headLeapsAtFirst), "");
        const Fault unfrozenLate = [](const std::string& name, int step, float sound) {
            return name == "layers.2.fc.bias" ? sound * (step < 3 ? 0 : 0.4F) : sound;
        };
        QCOMPARE(jumpsOf({1, 2, 3}, unfrozenLate), "");
    }

    void aDamagedStepIsAGapThatHidesNoJump() {
        const Scratch scratch;
        const fs::path run = copyOfFaultyRun(scratch);
        fs::resize_file(run / "checkpoint-8/global_step8" / kRank1, 1000);
        const History history = historyOf(run);
        QCOMPARE(history.healthOf(1), "damaged");
        QVERIFY(std::isnan(history.steps[1]->of(0).norm) && history.steps[2]->comparedWith == "checkpoint-4");
        VERIFY_SAYS(textOf(history.findings, history.run), "checkpoint-8 error damaged-file", kRank1,
                    "checkpoint-12 warning jump", "checkpoint-4 is the last");
    }

    void aFlippedBitIsDamageAndNoJump() {
        const Scratch scratch;
        for (const int step : {1, 2, 3}) {
            const auto shards = saveStep(scratch / "run", step, {.groups = {{{"w", {700}, noise(1)}}}});
            if (step == 2) flipBit(shards[1].file, shards[1].bytes.first + 3);
        }
        const History history = historyOf(scratch / "run");
        QVERIFY(history.findings.size() == 1 && history.steps[2]->of(0).change == 0);
        VERIFY_SAYS(textOf(history.findings, history.run), "checkpoint-2 error checksum", kRank1);
    }

    void otherRanksAreComparedAndOtherShapesAreNot() {
        const Scratch scratch;
        const auto all = [](float value) { return [value](int64_t /*index*/) { return value; }; };
        saveStep(scratch / "run", 1,
                 {.groups = {{{"same", {4}, all(2)}, {"grown", {4}, all(1)}, {"gone", {4}, all(1)}}}});
        saveStep(scratch / "run", 2,
                 {.stage = 2, .ranks = 3, .groups = {{{"grown", {9}, all(1)}, {"same", {4}, all(3)}}}});
        const History history = historyOf(scratch / "run");
        const auto later = [&](const char* name) { return history.steps[1]->of(numberOf(history, name)); };
        QVERIFY(later("same").norm == 6 && later("same").change == 0.5);
        QVERIFY(later("grown").norm == 3 && std::isnan(later("grown").change) &&
                std::isnan(later("gone").norm));
        VERIFY_SAYS(textOf(history.findings, history.run), "ZeRO stage 2 on 3 ranks", "other-tensors",
                    "grown", "gone");
    }

    void eachStepIsReadTwiceAtMostAndThenFromTheCache() {
        const Scratch scratch;
        constexpr int64_t kCount = 1 << 20;
        for (const int step : {1, 2, 3})
            saveStep(scratch / "run", step, {.groups = {{{"w", {kCount}, noise(step)}}}});
        Job job;
        const auto read = [&](Overview::Effort effort) {
            const int64_t before = bytesReadSoFar();
            History history = makeLocalService({.cacheFolder = scratch / "cache"})
                                  ->history(History::of(listedRun(scratch / "run"), {}), effort, job, {});
            return std::pair(std::move(history),
                             static_cast<double>(bytesReadSoFar() - before) / (4 * kCount));
        };
        const auto [sampled, stepsSampled] = read(Overview::Effort::Quick);
        const auto [exact, stepsRead] = read(Overview::Effort::Exact);
        const auto [cached, stepsReadAgain] = read(Overview::Effort::Quick);
        QVERIFY(stepsSampled < 0.25 && stepsRead < 5.1 && stepsReadAgain < 0.1);
        QVERIFY(!sampled.isExact() && cached.isExact());
        QVERIFY(cached.steps[2]->of(0).change == exact.steps[2]->of(0).change);
        QVERIFY(std::abs(sampled.steps[2]->of(0).change / exact.steps[2]->of(0).change - 1) < 0.05);
        QVERIFY(std::abs(sampled.steps[2]->of(0).norm / exact.steps[2]->of(0).norm - 1) < 0.05);
    }

    void whatIsKnownIsKeptAsStepsComeAndGo() {
        const Scratch scratch;
        const fs::path run = scratch / "run";
        train(run, {1, 2, 3}, scaled("nothing", 0, 1));
        const History before = historyOf(run);
        fs::remove_all(run / "checkpoint-1");
        train(run, {4}, scaled("nothing", 0, 1));
        Job job;
        const History after = makeLocalService()->history(History::of(listedRun(run), before),
                                                          Overview::Effort::Exact, job, {});
        QVERIFY(after.steps[1] == before.steps[2] && std::isnan(after.steps[0]->of(0).change));
        QVERIFY(after.steps[2]->of(0).change == historyOf(run).steps[2]->of(0).change);
    }

    void onlyAProvenExportOfAllTheWeightsSavesAStep() {
        const Scratch scratch;
        const fs::path run = copyOfFaultyRun(scratch);
        const fs::path step = run / "checkpoint-8";
        const std::string lost = "only copy of the weights of checkpoint-8";
        exportNow(step, {.destination = scratch / "part", .names = {.exclude = {"*.norm.*"}}});
        exportNow(step, {.destination = scratch / "moments", .state = State::ExpAvg});
        exportNow(step, {.destination = scratch / "mean", .averagedWith = {{run / "checkpoint-4"}}});
        exportNow(step, {.destination = step / "inside"});
        exportNow(step, {.destination = scratch / "cut"});
        fs::resize_file(scratch / "cut/model.safetensors", 10);
        exportNow(run / "checkpoint-4", {.destination = scratch / "other-step"});
        VERIFY_SAYS(lossesOf(run, {1}), lost, "export that lies inside checkpoint-8");

        exportNow(step, {.destination = run / "exports/small", .dtype = DType::BF16});
        VERIFY_SAYS(lossesOf(run, {1}), "only a rounded export");
        exportNow(step, {.destination = scratch / "precise", .verify = true});
        fs::remove_all(step / "inside");
        QCOMPARE(
            lossesOf(run, {0, 1}),
            "No step from before the jump would remain; checkpoint-8 is the last of them.\n"
            "You can no longer resume training from checkpoint-4, checkpoint-8. The newest that remains is "
            "checkpoint-12; check it first.");
        QCOMPARE(describeExport(historyOf(run).exportsOf(1).at(0)), "fp32, verified");
        VERIFY_SAYS(lossesOf(run, {0, 1, 2}), "weights of checkpoint-12", "No sound step to resume from");
    }

    void anExportOfAnotherRunsStepDoesNotCount() {
        const Scratch scratch;
        for (const int seed : {1, 2})
            saveStep(scratch / std::to_string(seed), 5, {.groups = {{{"w", {8}, noise(seed)}}}});
        exportNow(scratch / "1", {.destination = scratch / "2/export-checkpoint-5"});
        QCOMPARE(historyOf(scratch / "1").exportsOf(0).size(), 1U);
        QVERIFY(historyOf(scratch / "2").exportsOf(0).empty());
    }

    void weightsWithoutChecksumsAreComparedWithTheirExport() {
        const Scratch scratch;
        for (const char* run : {"a", "b"}) {
            // No sample falls on that element.
            saveWeights(scratch / "w.bin", {{"w", {7000}, planted(noise(1), 1000, *run)}});
            exportNow(scratch / "w.bin", {.destination = scratch / run / "checkpoint-1/model.safetensors"});
        }
        exportNow(scratch / "a", {.destination = scratch / "out", .dtype = DType::BF16});
        QVERIFY(historyOf(scratch / "a").exportsOf(0).at(0).isProven);
        QVERIFY(historyOf(scratch / "b").exportsOf(0).empty());
    }

    void anExportThatWasTouchedIsReadAgain() {
        const Scratch scratch;
        saveStep(scratch / "run", 1, {.groups = {{{"w", {700}, noise(1)}}}});
        exportNow(scratch / "run", {.destination = scratch / "out"});
        QTest::qSleep(20);  // a tick of the file system's clock
        for (const bool isWhole : {false, true}) {
            flipBit(scratch / "out/model.safetensors", 2000);
            QCOMPARE(historyOf(scratch / "run").exportsOf(0).at(0).isProven, isWhole);
        }
    }

    void anExportHoldsOnlyOneOfAStepsModels() {
        const Scratch scratch;
        const fs::path step = scratch / "run/checkpoint-1";
        for (const char* tag : {"pytorch_model", "pytorch_model_1"})
            SyntheticRun{.groups = {{{tag, {8}, noise(1)}}}}.save(step / tag);
        writeFile(step / "latest", "pytorch_model_1");
        exportNow(step, {.destination = scratch / "out"});
        QCOMPARE(describeExport(historyOf(step).exportsOf(0).at(0)), "fp32, not all of the step's weights");
        VERIFY_SAYS(lossesOf(step, {0}), "further weights", "pytorch_model/");
    }

    void anyOtherWeightsInAStepAreALoss() {
        for (const char* file :
             {"2_Dense/model.safetensors", "ema.safetensors", "tuned/checkpoint-3/pytorch_model.bin",
              "model-00001-of-00002.safetensors", "rng_state_1.pth"}) {
            const Scratch scratch;
            saveStep(scratch / "run", 1, {.groups = {{{"w", {8}, noise(1)}}}});
            writeFile(scratch / "run/checkpoint-1" / file, "weights");
            const bool isTheTrainers =
                std::string_view(file).starts_with("model-") || std::string_view(file).starts_with("rng");
            QCOMPARE(historyOf(scratch / "run").steps[0]->otherWeights, isTheTrainers ? "" : file);
        }
    }

    void diffusersStepsAreTheirModelsAndNeverTheirOptimizer() {
        const Scratch scratch;
        const fs::path step = scratch / "run/checkpoint-1";
        for (const char* model : {"unet", "unet_ema"}) {
            saveWeights(step / model / "diffusion_pytorch_model.bin", {{model, {8}, noise(1)}});
            writeFile(step / model / "config.json", "{}");
        }
        saveWeights(step / "optimizer.bin", {{"exp_avg", {8}, noise(2)}});
        VERIFY_SAYS(exportError(step, {.destination = scratch / "out"}), "unet, unet_ema");
        QCOMPARE(historyOf(scratch / "run").tensors.at(0).name, "unet");
        VERIFY_SAYS(lossesOf(scratch / "run", {0}), "unet_ema/diffusion_pytorch_model.bin in checkpoint-1");
        QCOMPARE(historyOf(step / "unet_ema").tensors.at(0).name, "unet_ema");
        VERIFY_SAYS(lossesOf(step / "unet_ema", {0}), "unet/diffusion_pytorch_model.bin in checkpoint-1");
    }

    void aStepWithHalfAnOptimizerIsNoneToResumeFrom() {
        const Scratch scratch;
        for (const char* step : {"run/checkpoint-1", "run/checkpoint-2"}) {
            for (const char* file : {"pytorch_model.bin", "optimizer.pt"})
                saveWeights(scratch / step / file, {{"w", {800}, noise(1)}});
        }
        VERIFY_SAYS(lossesOf(scratch / "run", {0}), "The newest that remains is checkpoint-2");
        fs::resize_file(scratch / "run/checkpoint-2/optimizer.pt", 1000);
        VERIFY_SAYS(lossesOf(scratch / "run", {0}), "No sound step to resume from");
    }

    void whatLinksIntoAStepGoesWithIt() {
        const Scratch scratch;
        const fs::path step = scratch / "run/checkpoint-1";
        saveStep(scratch / "run", 1, {.groups = {{{"w", {8}, noise(1)}}}});
        exportNow(step, {.destination = scratch / "out"});
        fs::rename(scratch / "out/model.safetensors", step / "model.safetensors");
        fs::create_symlink(step / "model.safetensors", scratch / "out/model.safetensors");
        fs::create_directory_symlink(step, scratch / "run/best");
        VERIFY_SAYS(lossesOf(step, {0}), "the only copy", "or links into it",
                    "The link best would lead nowhere");
    }

    void theCommandNamesJustTheTickedSteps() {
        const Scratch scratch;
        const fs::path run = scratch / "it's $HOME";
        train(run, {1, 2, 3}, scaled("nothing", 0, 1));
        const History history = historyOf(run);
        const DeletionCost cost = DeletionCost::of(history, {0, 2});
        QCOMPARE(cost.freedBytes, history.run.steps[0].bytes + history.run.steps[2].bytes);
        QCOMPARE(std::system(cost.command.c_str()), 0);  // QProcess starts nothing under qemu
        QCOMPARE(namesIn(listedRun(run).steps), "checkpoint-2");
    }
};

const bool kHistoryTest = addSuite<HistoryTest>(__FILE__);

}  // namespace lens::testing

#include "history_test.moc"
