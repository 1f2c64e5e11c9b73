#include <fmt/format.h>

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QSignalSpy>
#include <QTabWidget>
#include <QTreeView>

#include "tests/ui/driver.h"
#include "ui/overview/grid_view.h"
#include "ui/shards/shard_chart.h"
#include "ui/widgets/theme.h"
#include "ui/window/health_badge.h"

namespace lens::testing {

class OverviewTest : public QObject {
    Q_OBJECT

    static QImage imageOfCell(Driver& user, const std::string& name) {
        QCoreApplication::processEvents();
        auto& grid = user.get<ui::GridView>("grid");
        const ui::Document& document = *user.window.document();
        return grid.viewport()->grab(grid.boxOf(document.numberOf(*document.find(name)))).toImage();
    }

    static QColor colorOfCell(Driver& user, const std::string& name) {
        return imageOfCell(user, name).pixelColor(5, 5);
    }

    static bool hasAmberMark(Driver& user, const std::string& name) {
        const QImage cell = imageOfCell(user, name);
        const QColor besideItsStroke = cell.pixelColor(cell.rect().center() - QPoint(3, 0));
        return besideItsStroke.red() > besideItsStroke.blue() + 100;
    }

private slots:
    void eachPlantedFaultIsFoundThroughTheOverview() {
        Driver user;
        user.open(testData("runs/sft-faulty"));
        QCOMPARE(user.window.windowTitle(), hostInTitle() + "sft-faulty / checkpoint-12 — Shardlens");
        user.waitForExactOverview();
        QCOMPARE(user.textOf("health"), "weights read: 4 warnings");
        const std::vector<std::array<std::string, 3>> faults{
            {"model.layers.6.mlp.down_proj.weight", "outlier", "60 times larger"},
            {"model.layers.3.mlp.gate_proj.weight", "dead rows", "20 rows of 96"},
            {"model.layers.3.mlp.up_proj.weight", "dead rows", "20 rows of 96"},
            {"model.layers.5.self_attn.k_proj.weight", "never updated", "never got a gradient"}};
        for (size_t line = 0; line < faults.size(); ++line) {
            const auto& [name, mark, words] = faults[line];
            user.showPage("Overview");
            VERIFY_SAYS(user.textOf(fmt::format("finding{}", line).c_str()), name, words);
            user.clickInOverview(name);
            VERIFY_SAYS(user.textOf("underGrid"), name, mark);
            QVERIFY(
                name.ends_with(user.get<QTreeView>("tree").currentIndex().data().toString().toStdString()));
            QVERIFY(hasAmberMark(user, name));

            user.click(fmt::format("showFinding{}", line).c_str());
            QCOMPARE(user.textOf("tensorName"), name);
            VERIFY_SAYS(user.textOf("trouble"), words);
        }
        user.showPage("Overview");
        QVERIFY(!hasAmberMark(user, "model.layers.4.mlp.up_proj.weight"));
    }

    void theMeasuresColourTheCells() {
        Driver user;
        user.open(testData("runs/sft-faulty"));
        user.waitForExactOverview();
        const std::string blownUp = "model.layers.6.mlp.down_proj.weight";
        QCOMPARE(colorOfCell(user, blownUp).rgb(), ui::rampColor(1).rgb());
        user.chooseItem("measure", "Zeros");
        QCOMPARE(colorOfCell(user, "model.layers.3.mlp.up_proj.weight").rgb(), ui::rampColor(1).rgb());
        user.chooseItem("measure", "Adam's update size");
        QCOMPARE(colorOfCell(user, "model.layers.5.self_attn.k_proj.weight").rgb(), ui::rampColor(0).rgb());

        user.chooseItem("measure", "Change");
        QCOMPARE(user.textOf("basis"), "Nothing is compared yet");
        user.click("compareForOverview");
        QTRY_COMPARE(user.textOf("basis"), "From checkpoint-8 to checkpoint-12");
        QCOMPARE(colorOfCell(user, blownUp).rgb(), ui::rampColor(1).rgb());
    }

    void theBadgeIsGreyThenBlueAndGreenOnlyAfterACheck() {
        Driver user;
        auto& badge = user.get<ui::HealthBadge>("health");
        user.window.open(at(testData("runs/sft-healthy")));
        while (!user.window.document()) QCoreApplication::processEvents(QEventLoop::WaitForMoreEvents);
        QCOMPARE(badge.color(), QColor(Qt::gray));
        user.waitForExactOverview();
        QCOMPARE(user.textOf("health"), "weights read: no problems");
        QVERIFY(badge.color() != ui::Colors::current().good && user.textOf("finding0").empty());
        user.showPage("Findings");
        user.click("check");
        QTRY_COMPARE(user.textOf("health"), "checked: no problems");
        QCOMPARE(badge.color(), ui::Colors::current().good);
    }

    void aLargeModelIsReadOnlyOnRequest() {
        const Scratch scratch;
        Driver user;
        user.open(sparseWeights(scratch / "large.safetensors", 1'600'000'000));
        QTRY_COMPARE(user.textOf("readAll"), "Read all 6.40 GB");
        QCOMPARE(user.textOf("basis"), "From samples");
        QCOMPARE(user.textOf("health"), "weights not read yet");
        user.click("readAll");
        QVERIFY(user.textOf("readAll").empty());
        QCoreApplication::processEvents();
        user.clickText("Stop");
        QTRY_VERIFY(!user.textOf("readAll").empty());
    }

    void expertsHaveCellsOfTheirOwn() {
        const Scratch scratch;
        Parameters parameters;
        for (int i = 0; i < 3 * 8; ++i) {
            const float size = i == 13 ? 50 : 1;
            parameters.push_back({fmt::format("h.{}.mlp.experts.{}.up.weight", i / 8, i % 8),
                                  {8, 8},
                                  [=](int64_t at) { return size * noise(i)(at); }});
        }
        saveWeights(scratch / "a.bin", parameters);
        Driver user;
        user.open(scratch / "a.bin");
        user.waitForExactOverview();
        user.clickInOverview("h.1.mlp.experts.4.up.weight");
        QTest::keyClick(&user.get<QWidget>("grid"), Qt::Key_Right);
        VERIFY_SAYS(user.textOf("underGrid"), "h.1.mlp.experts.5.up.weight", "outlier");
        QTRY_VERIFY(user.rowsOf("tree", 2).find("outlier") != std::string::npos);
        VERIFY_SAYS(user.rowsOf("tree", 2), "    1|outlier\n      mlp.experts|outlier\n",
                    "        5|outlier\n          up.weight|outlier\n");
    }

    void stackedExpertsAreStripesOfOneCell() {
        const Scratch scratch;
        saveWeights(
            scratch / "a.bin",
            {{"h.0.experts.up", {4, 8, 8}, [](int64_t i) { return (i < 64 ? 50.0F : 1.0F) * noise(1)(i); }}});
        Driver user;
        user.open(scratch / "a.bin");
        user.waitForExactOverview();
        const QImage cell = imageOfCell(user, "h.0.experts.up");
        QCOMPARE(cell.pixelColor(5, 5).rgb(), ui::rampColor(1).rgb());
        QVERIFY(cell.pixelColor(cell.width() - 6, 5).lightness() > 200);
    }

    void aSelectionOutlivesNewReadings() {
        Driver user;
        user.open(testData("runs/sft-faulty"));
        user.waitForExactOverview();
        auto& tree = user.get<QTreeView>("tree");
        QSignalSpy resets(tree.model(), &QAbstractItemModel::modelReset);
        tree.header()->setSortIndicator(6, Qt::DescendingOrder);
        QVERIFY(resets.wait());
        user.chooseTensor("model.layers.1.mlp.up_proj.weight");
        user.chooseTensor("model.norm.weight", Qt::ControlModifier);
        user.showPage("Findings");
        user.click("check");
        QVERIFY(resets.wait());
        QCOMPARE(tree.selectionModel()->selectedRows().size(), 2);
    }

    void theTreeFoldsLayersRollsMarksUpAndSortsByMeasure() {
        Driver user;
        user.open(testData("runs/sft-faulty"));
        user.waitForExactOverview();
        QTRY_VERIFY(user.rowsOf("tree", 2).find("4 marked") != std::string::npos);
        VERIFY_SAYS(user.rowsOf("tree", 3), "  model.layers|4 marked|7 layers\n", "    3|dead rows|\n",
                    "      mlp.down_proj.weight|outlier|32 × 96\n");
        auto& tree = user.get<QTreeView>("tree");
        tree.header()->setSortIndicator(6, Qt::DescendingOrder);
        QTRY_COMPARE(tree.model()->index(0, 0, tree.model()->index(0, 0)).data().toString(),
                     "model.layers.6.mlp.down_proj.weight");
        user.type("filter", "dead");
        QTRY_COMPARE(std::ranges::count(user.rowsOf("tree"), '\n'), 3);
    }

    void damageShowsWhereTheUserLooks() {
        const Scratch scratch;
        fs::copy(testData("runs/sft-faulty"), scratch / "run", fs::copy_options::recursive);
        fs::remove(scratch / "run/checkpoint-12/global_step12" / kRank1);
        Driver user;
        user.open(scratch / "run/checkpoint-12");
        user.waitForExactOverview();
        VERIFY_SAYS(user.textOf("finding0"), kRank1, "missing");
        VERIFY_SAYS(user.textOf("summary"), "on disk, 1 file missing");
        QCOMPARE(colorOfCell(user, "model.layers.2.mlp.up_proj.weight"), ui::Colors::current().error);
        user.showPage("Tensor");
        VERIFY_SAYS(user.textOf("trouble"), "Its data is lost", kRank1);

        user.showPage("Shared weights");
        QTRY_VERIFY(user.rowsOf("pairs", 4).ends_with("|unreadable\n"));
        QVERIFY(user.get<ui::Notice>("verdict").tone() == ui::Notice::Tone::Warning);

        user.chooseItem("grouping", "By file");
        QTRY_VERIFY(user.rowsOf("tree", 2).starts_with(std::string("rank 1 · ") + kRank1 + "|missing\n"));
        user.showPage("Shards");
        auto& chart = user.get<ui::ShardChart>("shardChart");
        QTRY_COMPARE(chart.picture().bars.size(), 2U);
        QCOMPARE(chart.viewport()->grab().toImage().pixelColor(chart.boxOf(1, 0).topLeft() + QPoint(2, 2)),
                 ui::Colors::current().error);

        user.click("intactStep");
        QTRY_COMPARE(user.window.document()->info().facts.step, 8);
        QVERIFY(!user.get<QWidget>("intactStep").isVisible());
    }

    void aFileThatACheckFindsCorruptIsMarked() {
        const Scratch scratch;
        const auto masters = SyntheticRun{.groups = {{{"a", {700}, noise(1)}}}}.save(scratch / "tag");
        flipBit(masters[1].file, masters[1].bytes.first);
        Driver user;
        user.open(scratch / "tag");
        user.chooseItem("grouping", "By file");
        user.showPage("Findings");
        user.click("check");
        QTRY_VERIFY(user.rowsOf("tree", 2).find(std::string(kRank1) + "|damaged") != std::string::npos);
        user.showPage("Shards");
        QTRY_VERIFY(user.textOf("shardSummary").ends_with("Missing or damaged: 1 of 2."));
    }

    void theShardsShareTheSelection() {
        Driver user;
        user.open(realCheckpoint("llama-z1-bf16-w4-tp2"));
        user.showPage("Shards");
        auto& chart = user.get<ui::ShardChart>("shardChart");
        QTRY_COMPARE(chart.picture().bars.size(), 4U);
        VERIFY_SAYS(user.textOf("shardSummary"), "split by rows", "split by columns", "in replicas");
        user.chooseTensor("model.layers.0.self_attn.o_proj.weight");
        VERIFY_SAYS(user.textOf("underShards"), "o_proj.weight · columns");

        QTest::mouseClick(chart.viewport(), Qt::LeftButton, {}, chart.boxOf(0, 1).center());
        const TensorInfo& clicked =
            user.window.document()->tensors()[chart.picture().bars[0].segments[1].firstTensor];
        QCOMPARE(user.get<QTreeView>("tree").currentIndex().data().toString().toStdString(), clicked.name);
    }

    void theReportIsMarkdownInWhichNamesStayText() {
        const Scratch scratch;
        saveWeights(scratch / "a.bin", {{"q_proj.<b>*x*", {3}, [](int64_t) { return NAN; }}});
        Driver user;
        user.open(scratch / "a.bin");
        user.waitForExactOverview();
        user.get<QAction>("copyReport").trigger();
        VERIFY_SAYS(QApplication::clipboard()->text().toStdString(), "/ a.bin\n", "- 3 parameters\n",
                    "### Findings (weights read: 1 error)", "- **error, NaN or Inf:** ",
                    R"(q_proj.\<b\>\*x\*)");
    }
};

const bool kOverviewTest = addSuite<OverviewTest>(__FILE__);

}  // namespace lens::testing

#include "overview_test.moc"
