#include <QTabBar>
#include <QTabWidget>
#include <QTreeView>

#include "core/values/address.h"
#include "tests/support/runs.h"
#include "tests/ui/driver.h"
#include "ui/run/curve_plot.h"
#include "ui/run/map_plot.h"

namespace lens::testing {

class RunTest : public QObject {
    Q_OBJECT

    static constexpr const char* kBlownUp = "model.layers.6.mlp.down_proj.weight";

    static void clickInMap(Driver& user, const QString& layer, size_t step) {
        auto& map = user.get<ui::MapPlot>("layerMap");
        map.replot();
        const auto& rows = map.map()->rows;
        const size_t row = std::ranges::find(rows, layer, &ui::LayerMap::Row::label) - rows.begin();
        QTest::mouseClick(&map, Qt::LeftButton, {}, map.boxOf({row, step}).center().toPoint());
    }

    static void waitForDifference(Driver& user) {
        Driver::waitUntil(
            [&] {
                const auto& map = user.get<ui::HeatMap>("differenceMap");
                return map.isVisible() && map.isSettled() && !map.picture().values.empty();
            },
            "the difference");
    }

    static std::string comparedTensor(Driver& user) {
        return user.get<QTreeView>("differences").currentIndex().data().toString().toStdString();
    }

private slots:
    void twoClicksLeadFromOpeningToTheBlownUpTensorsDifference() {
        Driver user;
        user.open(testData("runs/sft-faulty"));
        QTabBar& tabs = *user.get<QTabWidget>("pages").tabBar();
        QTest::mouseClick(&tabs, Qt::LeftButton, {}, tabs.tabRect(4).center());
        QTRY_COMPARE(user.textOf("runBasis"), "3 steps · Exact");
        QCOMPARE(user.textOf("finding0"),
                 std::string(kBlownUp) + " jumped by 60 times its norm at checkpoint-12");

        clickInMap(user, "layer 6", 2);
        waitForDifference(user);
        QCOMPARE(comparedTensor(user), kBlownUp);
        VERIFY_SAYS(user.textOf("diffSummary"), "Only model.layers.6.",
                    "checkpoint-8, to B, sft-faulty / checkpoint-12");
        VERIFY_SAYS(user.rowsOf("differences", 4), "down_proj.weight|changed|", "|60\n");
        QCOMPARE(user.get<QTreeView>("differences").model()->rowCount(), 9);
    }

    void anyTwoStepsCompareWhileTheOpenOneStays() {
        Driver user;
        user.open(testData("runs/sft-faulty"));
        user.waitForExactRun("Run");
        clickInMap(user, "layer 2", 0);
        waitForDifference(user);
        VERIFY_SAYS(user.textOf("diffSummary"), "checkpoint-4, to B, sft-faulty / checkpoint-8");
        QCOMPARE(user.window.document()->info().location.stepName(), "checkpoint-12");
        user.clickText("All layers");
        QTRY_VERIFY(user.get<QTreeView>("differences").model()->rowCount() > 70);

        user.showPage("Run");
        user.click("showFinding0");
        QTRY_COMPARE(comparedTensor(user), kBlownUp);
        user.showPage("Run");
        user.chooseItem("runMeasure", "Norm");
        const auto& curve = user.get<ui::CurvePlot>("tensorCurve").curve();
        QTRY_COMPARE(curve.title, QString("Norm of ") + kBlownUp);
        QVERIFY(curve.line.size() == 3 && curve.line[2].key == 12 &&
                curve.line[2].value > 50 * curve.line[1].value);
        QCOMPARE(user.get<ui::CurvePlot>("loss").curve().line.at(3).value, 4.485210418701172);
    }

    void stepsComeAndGoWhileATrainerRuns() {
        const Scratch scratch;
        const fs::path run = copyOfFaultyRun(scratch);
        fs::rename(run / "checkpoint-12", scratch / "later");
        Driver user;
        user.open(run);
        user.waitForExactRun("Steps");
        user.tickSteps({0, 1});

        fs::create_directories(run / "checkpoint-12/global_step12");
        fs::remove_all(run / "checkpoint-4");
        QTRY_COMPARE_WITH_TIMEOUT(user.rowsOf("stepTable"), "checkpoint-8\ncheckpoint-12\n", 60'000);
        VERIFY_SAYS(user.rowsOf("stepTable", 7), "|in progress\n");
        user.tickSteps({1});
        QCOMPARE(user.textOf("deleteCommand"),
                 commandOn(machineOf(at(run)), "rm -r -- " + (run / "checkpoint-8").string()));

        fs::copy(scratch / "later", run / "checkpoint-12", fs::copy_options::recursive);
        Driver::waitUntil([&] { return user.rowsOf("stepTable", 7).find("|jump") != std::string::npos; },
                          "the jump");
    }

    void aRunOpensThoughItsLastStepCannot() {
        const Scratch scratch;
        const fs::path run = copyOfFaultyRun(scratch);
        fs::create_directory(run / "checkpoint-16");
        Driver user;
        user.open(run);
        VERIFY_SAYS(user.textOf("openFault"), "This is checkpoint-12",
                    "checkpoint-16 is still being written");
        makeOld(run);
        user.open(run);
        VERIFY_SAYS(user.textOf("openFault"), "This is checkpoint-12", "checkpoint-16 is not a checkpoint");
    }

    void badStepsAndLogsAreMarkedGaps() {
        const Scratch scratch;
        const fs::path run = copyOfFaultyRun(scratch);
        fs::remove(run / "checkpoint-8/global_step8" / kRank1);
        writeFile(run / "checkpoint-12/trainer_state.json", "{\"global_step\": 12, \"log_his");
        Driver user;
        user.open(run);
        user.waitForExactRun("Run");
        QCOMPARE(user.get<ui::MapPlot>("layerMap").map()->whyBlank(1), "damaged");
        const auto& gaps = user.get<ui::CurvePlot>("loss").curve().gaps;
        QVERIFY(gaps.size() == 1 && gaps[0].from == 8 && gaps[0].to == 12);
        VERIFY_SAYS(user.textOf("finding0"), "jumped");

        clickInMap(user, "layer 2", 1);
        VERIFY_SAYS(user.textOf("stepDetails"), "checkpoint-8", kRank1);
    }

    void thePagesFollowTheModelThatIsOpened() {
        const Scratch scratch;
        const fs::path run = copyOfFaultyRun(scratch);
        saveWeights(run / "checkpoint-12/ema/pytorch_model.bin", {{"shadow", {8}, noise(1)}});
        Driver user;
        user.open(run);
        user.waitForExactRun("Run");
        user.open(run / "checkpoint-12/ema");
        user.showPage("Run");
        const auto& map = user.get<ui::MapPlot>("layerMap");
        QTRY_VERIFY(map.map() && map.map()->rows.size() == 1 && map.map()->rows[0].label == "shadow");

        fs::remove_all(run / "checkpoint-12");
        Driver::waitUntil([&] { return !user.textOf("openFault").empty(); }, "the notice");
        user.clickText("Open the newest step");
        QTRY_COMPARE(user.window.document()->info().location.stepName(), "checkpoint-8");
    }

    void runsOfSeveralKindsAreAllOffered() {
        const Scratch scratch;
        saveStep(scratch / "all/sharded", 1, {.groups = {{{"w", {8}, noise(1)}}}});
        saveWeights(scratch / "all/plain/checkpoint-1/pytorch_model.bin", {{"w", {8}, noise(2)}});
        Driver user;
        user.window.open(at(scratch / "all"));
        QTRY_VERIFY(user.window.findChild<QWidget*>("runs") != nullptr);
        QCOMPARE(user.rowsOf("runs"), "plain\nsharded\n");
    }

    void aFolderOfRunsOpensAsAList() {
        Driver user;
        user.window.open(at(testData("runs")));
        QTRY_VERIFY(user.window.findChild<QWidget*>("runs") != nullptr);
        QCOMPARE(user.rowsOf("runs", 3), "sft-faulty|3|checkpoint-12\nsft-healthy|1|checkpoint-12\n");
        auto& runs = user.get<QTreeView>("runs");
        runs.setCurrentIndex(runs.model()->index(1, 0));
        user.click("openRun");
        QTRY_COMPARE(user.window.windowTitle(), hostInTitle() + "sft-healthy / checkpoint-12 — Shardlens");
    }
};

const bool kRunTest = addSuite<RunTest>(__FILE__);

}  // namespace lens::testing

#include "run_test.moc"
