#include <fmt/format.h>
#include <sys/fsuid.h>

#include <cmath>

#include "core/formats/json.h"
#include "core/io/text_file.h"
#include "core/values/step_choice.h"
#include "tests/support/runs.h"

namespace lens::testing {

class RunListingTest : public QObject {
    Q_OBJECT

    static SyntheticRun tiny(int seed, int step = 1) {
        return {.groups = {{{"w", {8}, noise(seed)}}},
                .hasMoments = false,
                .clientState = {{"global_steps", step}}};
    }

    /// Indented, as the Trainer writes it.
    static void saveLog(const fs::path& step, int number, const std::string& entries) {
        writeFile(step / "trainer_state.json",
                  formatJson(parseConfig(
                      fmt::format(R"({{"global_step": {}, "log_history": [{}]}})", number, entries))));
    }

    static std::string chosen(const fs::path& run, std::string_view text) {
        return namesIn(StepChoice(text).stepsOf(listedRun(run), /*areAveraged=*/true));
    }

private slots:
    void anyPathOfAStepLeadsToItsRun() {
        const fs::path run = testData("runs/sft-faulty");
        for (const fs::path& path :
             {run, run / "checkpoint-8", run / "checkpoint-8/latest", run / "checkpoint-8/global_step8",
              run / "checkpoint-4/global_step4" / kRank1}) {
            const Run listed = listedRun(path);
            QCOMPARE(namesIn(listed.steps), "checkpoint-4 checkpoint-8 checkpoint-12");
            QVERIFY(listed.location.folder == run && listed.steps[1].save.path == run / "checkpoint-8");
        }
    }

    void theLogIsTheTrainers() {
        const Run run = listedRun(testData("runs/sft-faulty"));
        QCOMPARE(run.steps[0].loss, 4.485210418701172);
        QCOMPARE(run.steps[1].loss, 4.360698223114014);
        QCOMPARE(run.log.loss.size(), 12U);
        QCOMPARE(run.log.gradientNorm.at(6).value, 1.7155276803464152);
        QCOMPARE(run.log.learningRate.at(11).step, 12);
        QVERIFY(run.findings.empty());
    }

    void aBrokenLogLeavesAGap() {
        const Scratch scratch;
        const fs::path folder = copyOfFaultyRun(scratch);
        const fs::path newest = folder / "checkpoint-12/trainer_state.json";
        writeFile(newest, readWholeFile(newest).substr(0, 900));
        fs::remove(folder / "checkpoint-4/trainer_state.json");
        const Run run = listedRun(folder);
        QVERIFY(run.steps[0].loss == 4.485210418701172 && !run.steps[2].loss && run.log.loss.size() == 8);
        VERIFY_SAYS(textOf(run.findings, run), "checkpoint-4 has no trainer_state.json", "not valid JSON",
                    "The log has a gap there");
    }

    void nanInTheLogIsKept() {
        const Scratch scratch;
        saveStep(scratch / "run", 2, tiny(1));
        saveLog(
            scratch / "run/checkpoint-2", 2,
            R"({"step": 1, "loss": NaN, "grad_norm": Infinity}, {"step": 2, "loss": 3, "grad_norm": null}, 7)");
        const Run run = listedRun(scratch / "run");
        QVERIFY(std::isnan(run.log.loss.at(0).value) && run.steps[0].loss == 3);
        QVERIFY(run.log.gradientNorm.size() == 1 && std::isinf(run.log.gradientNorm[0].value));
        VERIFY_SAYS(textOf(run.findings, run), "log-gap", "first at step 1");
    }

    void aResumedRunIsToldFromItsFirstTry() {
        const Scratch scratch;
        const fs::path folder = scratch / "run";
        for (const int step : {1, 2, 3}) saveStep(folder, step, tiny(step));
        const std::string start = R"({"loss": 9, "step": 1})";
        saveLog(folder / "checkpoint-1", 1, start);
        saveLog(folder / "checkpoint-2", 2, start + R"(, {"loss": 5, "step": 2})");
        saveLog(folder / "checkpoint-3", 3, start + R"(, {"loss": 8, "step": 2}, {"loss": 7, "step": 3})");
        const Run run = listedRun(folder);
        QVERIFY(run.steps[0].loss == 9 && run.steps[1].loss == 5 && run.steps[2].loss == 7);
        VERIFY_SAYS(textOf(run.findings, run), "checkpoint-3 does not continue checkpoint-2");
        VERIFY_SAYS(errorOf([&] { chosen(folder, "last:2"); }), "checkpoint-3 is of another try");
        QCOMPARE(chosen(folder, "1,2"), "checkpoint-1 checkpoint-2");
    }

    void aHalfWrittenLogIsNoticedInAnOlderStepToo() {
        const Scratch scratch;
        const fs::path folder = copyOfFaultyRun(scratch);
        fs::resize_file(folder / "checkpoint-8/trainer_state.json", 900);
        const Run run = listedRun(folder);
        QCOMPARE(run.steps[1].loss, 4.360698223114014);
        VERIFY_SAYS(textOf(run.findings, run), "checkpoint-8 warning log-gap", "from a later file");
    }

    void epochsAmongStepsAreOrderedOnlyByWhatTheyRecord() {
        const Scratch scratch;
        for (const auto& [name, step] :
             {std::pair("epoch=0.ckpt", 5), {"step=7.ckpt", 7}, {"epoch=1.ckpt", 10}}) {
            Py::dict({{"pytorch-lightning_version", "2.5.0"},
                      {"global_step", step},
                      {"state_dict", Py::dict({{"fc.weight", Py::tensor({4}, noise(step))}})}})
                .save(scratch / "lightning" / name);
        }
        QCOMPARE(chosen(scratch / "lightning", "last:2"), "step=7.ckpt epoch=1.ckpt");
        for (const char* name : {"epoch_1", "step_7"})
            saveWeights(scratch / "plain" / name / "pytorch_model.bin", {{"w", {4}, noise(*name)}});
        VERIFY_SAYS(errorOf([&] { chosen(scratch / "plain", "last:1"); }), "their order is unknown");
    }

    void noWeightsInARunGoUnmentioned() {
        const Scratch scratch;
        saveStep(scratch / "run", 1, tiny(1));
        saveStep(scratch / "run", 2, tiny(2));
        fs::rename(scratch / "run/checkpoint-2", scratch / "run/checkpoint-final");
        saveWeights(scratch / "run/merged/pytorch_model.bin", {{"w", {8}, noise(3)}});
        exportNow(scratch / "run", {.destination = scratch / "run/export"});
        const Run run = listedRun(scratch / "run");
        QCOMPARE(namesIn(run.steps), "checkpoint-1 checkpoint-final");
        VERIFY_SAYS(textOf(run.findings, run), "no step of it: merged.");
    }

    void aStepIsInProgressUntilItsMarkOrUntilNobodyWrites() {
        const Scratch scratch;
        const fs::path run = scratch / "run";
        const auto isInProgress = [&run] { return listedRun(run).steps.back().isInProgress; };
        saveStep(run, 1, tiny(1));
        fs::create_directory(run / "checkpoint-2");
        QVERIFY(isInProgress());
        saveWeights(run / "checkpoint-2/pytorch_model.bin",
                    {{"w", {8}, noise(2)}});  // a Trainer's first file
        QVERIFY(isInProgress());
        const auto shards = tiny(2, 2).save(run / "checkpoint-2/global_step2");
        QVERIFY(!isInProgress());
        fs::resize_file(shards[1].file, 100);
        QVERIFY(isInProgress());
        QCOMPARE(chosen(run, "last:1"), "checkpoint-1");
        VERIFY_SAYS(errorOf([&] { chosen(run, "1,2"); }), "still being written");

        writeFile(run / "checkpoint-2/latest", "global_step2");
        QVERIFY(!isInProgress());
        fs::remove(run / "checkpoint-2/latest");
        makeOld(run);
        QVERIFY(!isInProgress());
    }

    void tagsAreOrderedByTheStepsThatTheyRecord() {
        const Scratch scratch;
        tiny(1, 10).save(scratch / "run/global_step10");
        tiny(2, 9).save(scratch / "run/global_step9");
        tiny(3, 11).save(scratch / "run/final");
        fs::create_directory_symlink("global_step9", scratch / "run/best");
        writeFile(scratch / "run/latest", "final\n");
        const Run run = listedRun(scratch / "run");
        QCOMPARE(namesIn(run.steps), "global_step9 global_step10 final");
        QVERIFY(run.steps[2].number == 11 && run.steps[2].isLatest && !run.steps[1].isLatest);
        VERIFY_SAYS(textOf(run.findings, run), "best has the weights of global_step9");
    }

    void lightningsLastIsAStepOnlyIfItHasOtherWeights() {
        const Scratch scratch;
        saveWeights(scratch / "run/epoch=0-step=2.ckpt", {{"w", {8}, noise(1)}});
        saveWeights(scratch / "run/epoch=1-step=4.ckpt", {{"w", {8}, noise(2)}});
        saveWeights(scratch / "run/last.ckpt", {{"w", {8}, noise(2)}});
        QCOMPARE(chosen(scratch / "run", "last:2"), "epoch=0-step=2.ckpt epoch=1-step=4.ckpt");
        saveWeights(scratch / "run/last.ckpt", {{"w", {8}, noise(3)}});
        QCOMPARE(chosen(scratch / "run", "last:2"), "epoch=1-step=4.ckpt last.ckpt");

        saveWeights(scratch / "run/epoch=0-step=2-v1.ckpt", {{"w", {8}, noise(4)}});
        VERIFY_SAYS(errorOf([&] { chosen(scratch / "run", "all"); }), "may be of several runs");
        VERIFY_SAYS(errorOf([&] { chosen(scratch / "run", "2,4"); }), "several saves of step 2");
        QCOMPARE(chosen(scratch / "run", "4,epoch=0-step=2.ckpt"), "epoch=0-step=2.ckpt epoch=1-step=4.ckpt");
    }

    void theChosenModelIsFollowedThroughTheSteps() {
        const Scratch scratch;
        for (const int save : {0, 1}) {
            const fs::path root = scratch / fmt::format("run/checkpoint_{}", save);
            tiny(save, 50 * (save + 1)).save(root / "pytorch_model");
            tiny(save + 2, 50 * (save + 1)).save(root / "pytorch_model_1");
            writeFile(root / "latest", "pytorch_model_1");
        }
        for (const Run& run : {listedRun(scratch / "run/checkpoint_1/pytorch_model"),
                               listedRun(scratch / "run", {.tag = "pytorch_model"})}) {
            QVERIFY(run.steps.at(0).save.path == scratch / "run/checkpoint_0/pytorch_model");
            QVERIFY(run.steps[0].number == 50 && run.steps.at(1).number == 100);
        }
    }

    void aChoiceOfStepsIsExactOrRefused() {
        const fs::path run = testData("runs/sft-faulty");
        QCOMPARE(chosen(run, "all"), "checkpoint-4 checkpoint-8 checkpoint-12");
        QCOMPARE(chosen(run, "last:2"), "checkpoint-8 checkpoint-12");
        QCOMPARE(chosen(run, "12, checkpoint-4"), "checkpoint-4 checkpoint-12");
        VERIFY_SAYS(errorOf([&] { chosen(run, "last:4"); }), "has 3 finished steps, but 4 are needed");
        VERIFY_SAYS(errorOf([&] { chosen(run, "4,5"); }), "has no step 5", "checkpoint-8");
        VERIFY_SAYS(errorOf([&] { chosen(run, "4,04"); }), "listed twice");
        for (const char* text : {"", "last:0", "last:", "last:-1", "4,,8", "4,"})
            VERIFY_SAYS(errorOf([&] { chosen(run, text); }), "no choice of steps");
    }

    void aFolderThatCannotBeListedNeverYieldsAnOlderStep() {
        for (const char* newest : {"global_step2", "done"}) {
            const Scratch scratch;
            tiny(1, 1).save(scratch / "run/global_step1");
            tiny(2, 2).save(scratch / "run" / newest);
            fs::permissions(scratch / "", fs::perms::all);
            fs::permissions(scratch / "run" / newest, fs::perms::none);
            constexpr uid_t kNobody = 65534;  // root may list anything
            const int before = ::setfsuid(kNobody);
            std::string taken;
            const std::string error = errorOf([&] { taken = chosen(scratch / "run", "last:1"); });
            ::setfsuid(before);
            fs::permissions(scratch / "run" / newest, fs::perms::owner_all);
            QVERIFY2(taken == newest || error.find("order is unknown") != std::string::npos, error.c_str());
        }
    }

    void linksFreeNothing() {
        const Scratch scratch;
        const auto shards = saveStep(scratch / "run", 1, tiny(1));
        saveStep(scratch / "elsewhere", 2, tiny(2));
        fs::create_directory_symlink(scratch / "elsewhere/checkpoint-2", scratch / "run/checkpoint-2");
        fs::create_hard_link(shards[0].file, scratch / "backup");
        const Run run = listedRun(scratch / "run");
        QCOMPARE(run.steps[0].bytes - run.steps[0].ownBytes,
                 static_cast<int64_t>(fs::file_size(shards[0].file)));
        QVERIFY(run.steps[1].bytes == run.steps[0].bytes && run.steps[1].ownBytes == 0);
    }

    void aFolderOfRunsListsThem() {
        const Scratch scratch;
        for (const int step : {2, 10}) saveStep(scratch / "all/small-lr", step, tiny(step));
        tiny(1).save(scratch / "all/large-lr/checkpoints/global_step1");
        writeFile(scratch / "all/notes/todo.txt", "nothing");
        Job job;
        const std::vector<RunSummary> runs = makeLocalService()->findRuns(scratch / "all", job);
        QCOMPARE(runs.size(), 2U);
        QVERIFY(runs[0].folder == scratch / "all/large-lr/checkpoints");
        QVERIFY(runs[1].steps == 2 && runs[1].newestStep == "checkpoint-10");
    }
};

const bool kRunListingTest = addSuite<RunListingTest>(__FILE__);

}  // namespace lens::testing

#include "run_listing_test.moc"
