#include <QComboBox>
#include <QHeaderView>
#include <QTreeView>

#include "tests/ui/driver.h"
#include "ui/bridge/strings.h"
#include "ui/plots/histogram_plot.h"
#include "ui/widgets/theme.h"

namespace lens::testing {

class PicturesTest : public QObject {
    Q_OBJECT

    static QColor colorAt(ui::HeatMap& map, int64_t row, int64_t column, QPoint shift = {}) {
        map.replot();
        return map.grab().toImage().pixelColor(map.pixelOf(row, column) + shift);
    }

private slots:
    void aSampleComesFirstAndThenTheExactPicture() {
        const Scratch scratch;
        SyntheticRun{.groups = {{{"wide",
                                  {2100, 2100},
                                  [](int64_t i) { return i == 1501 * 2100 + 7 ? 5.0F : 0.25F; }}}},
                     .hasMoments = false}
            .save(scratch / "tag");
        Driver user;
        auto& map = user.get<ui::HeatMap>("heatMap");
        QStringList statuses;
        connect(&map, &ui::HeatMap::pictureChanged, this, [&] { statuses << map.status().left(5); });
        user.open(scratch / "tag");
        user.showPage("Tensor");
        user.get<QComboBox>("pooling").setCurrentText("Cells: most extreme");
        Driver::waitUntil([&] { return map.isSettled() && user.textOf("statisticsStatus") == "Exact"; },
                          "the exact figures");
        QVERIFY(statuses.contains("Sampl") && statuses.last() == "Exact");
        QCOMPARE(user.textOf("Max"), "5");
        QCOMPARE(map.picture().at(*map.picture().cellAt(1501, 7)), 5);

        map.zoomTo({{1498, 8}, {4, 8}});
        QTRY_VERIFY(map.isSettled());
        QCOMPARE(map.describeAt(map.pixelOf(1501, 7)), "[1501, 7] = 5 · stored in rank 1");
        disconnect(&map, nullptr, this, nullptr);
    }

    void oddTensorsDrawSomethingSensible() {
        Driver user;
        user.open(testData("torch/statistics.safetensors"));
        auto& map = user.get<ui::HeatMap>("heatMap");
        user.showPage("Tensor");
        user.get<QAbstractButton>("asLine").setChecked(false);
        user.click("logCounts");
        for (const char* name : {"constant", "integer", "bool", "damaged", "double"}) {
            user.chooseTensor(name);
            Driver::waitUntil([&] { return user.textOf("statisticsStatus").starts_with("Exact"); }, name);
            QVERIFY(map.picture().extremeCell &&
                    !user.get<ui::HistogramPlot>("histogram").histogram().bins.empty());
            QVERIFY(!user.window.grab().isNull());
        }
        user.chooseTensor("all NaN");
        QCOMPARE(colorAt(map, 0, 1, {0, 40}), ui::Colors::current().notANumber);  // below the cell's text
        QTRY_COMPARE(user.get<ui::HistogramPlot>("histogram").message(), "No finite values");
        user.chooseTensor("empty");
        QCOMPARE(map.message(), "It has no elements");
        map.replot();
        const QImage withMessage = map.grab().toImage();
        map.setMessage(" ");
        map.replot();
        QVERIFY(map.grab().toImage() != withMessage);
    }

    void theStatesOfATensorCanBeSwitched() {
        Driver user;
        user.open(realCheckpoint("z2-bf16-w3"));
        user.chooseTensor("embed.weight");
        user.showPage("Tensor");
        auto& state = user.get<QComboBox>("state");
        QCOMPARE(state.count(), 4);
        state.setCurrentText("Adam's exp_avg_sq");
        auto& map = user.get<ui::HeatMap>("heatMap");
        QTRY_VERIFY(map.isSettled());
        QVERIFY(map.picture().values ==
                valuesOf(opened(realCheckpoint("z2-bf16-w3/truth-moments.safetensors"))
                             ->tensors.find("embed.weight:exp_avg_sq")
                             ->weights()));
    }

    void aOneElementDriftIsFoundLocatedAndVisible() {
        const Scratch scratch;
        const auto drifted = [](int64_t i) { return noise(1)(i) + (i == 1234 * 300 + 56 ? 0.5F : 0); };
        saveWeights(scratch / "pytorch_model.bin", {{"model.embed_tokens.weight", {3000, 300}, noise(1)},
                                                    {"lm_head.weight", {3000, 300}, drifted}});
        writeFile(scratch / "config.json", R"({"tie_word_embeddings": true})");
        Driver user;
        user.open(scratch / "");
        user.showPage("Shared weights");
        auto& map = user.get<ui::HeatMap>("differenceMap");
        Driver::waitUntil([&] { return user.textOf("verdict").starts_with("Drifted") && map.isSettled(); },
                          "the verdict");
        VERIFY_SAYS(user.textOf("verdict"), "1 of 900,000 elements differs, by up to 0.5 at [1234, 56]",
                    "tie_word_embeddings");

        QTRY_COMPARE(user.textOf("health"), "weights read: 1 error");
        for (const char* name : {"firstMap", "secondMap", "differenceMap"}) {
            auto& each = user.get<ui::HeatMap>(name);
            QTRY_VERIFY(each.isSettled() && each.ringedCell());
            const Region ringed = each.picture().elementsOf(*each.ringedCell());
            QVERIFY(clampedTo({1234 - ringed.rows.first, 1}, ringed.rows.count).count == 1 &&
                    clampedTo({56 - ringed.columns.first, 1}, ringed.columns.count).count == 1);
            each.replot();
            QVERIFY((each.axisRect()->size() - map.axisRect()->size()).height() == 0);
            QVERIFY(std::abs(each.axisRect()->width() - map.axisRect()->width()) <= 1);
        }

        const auto colorOfItsCell = [&] {
            const Region cell = map.picture().elementsOf(*map.picture().cellAt(1234, 56));
            return colorAt(map, cell.rows.first + cell.rows.count / 2,
                           cell.columns.first + cell.columns.count / 2);
        };
        QTRY_COMPARE(colorOfItsCell(), ui::Colors::current().positive);
        QCOMPARE(colorAt(map, 2000, 200), ui::Colors::current().zero);

        user.click("zoomToDifference");
        auto& linked = user.get<ui::HeatMap>("firstMap");
        QTRY_VERIFY(map.isSettled() && linked.isSettled());
        QVERIFY(map.describeAt(map.pixelOf(1234, 56)).startsWith("[1234, 56] = 0.5"));
        QVERIFY(linked.picture().region == map.picture().region);
    }

    void tiesTwinsAndChosenPairsAreListed() {
        Driver user;
        user.open(realCheckpoint("z3-bf16-w2-odd"));
        user.showPage("Shared weights");
        QTRY_COMPARE(user.rowsOf("pairs", 4), "embed.weight|head.weight|declared tie|stored "
                                              "once\ntwin_a|twin_b|equal, but not tied|identical\n");

        user.chooseTensor("embed.weight");
        user.chooseTensor("conv", Qt::ControlModifier);
        user.get<QAction>("compareSelected").trigger();
        QTRY_VERIFY(user.textOf("verdict").starts_with("These cannot be compared"));
    }

    void aComparisonTakesTheTensorParallelRulesAlong() {
        const Scratch scratch;
        for (const int rank : {0, 1}) {
            SyntheticRun{
                .stage = 1, .groups = {{{"down", {2, 2}, noise(rank)}}}, .modelRank = rank, .modelRanks = 2}
                .save(scratch / "tag");
        }
        writeFile(scratch / "rules.json", R"({"parameter_with_row_parallelism_patterns": ["down"]})");
        Driver user;
        user.open(scratch / "tag", {.tensorParallelRules = scratch / "rules.json"});
        user.window.compareWith(at(scratch / "tag"));
        QTRY_VERIFY(!user.textOf("diffSummary").empty());
        VERIFY_SAYS(user.textOf("diffSummary"), "No differences in 1 tensor");
    }

    void twoStepsAreCompared() {
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3"));
        user.window.compareWith(at(realCheckpoint("z3-bf16-w3/global_step1")));
        QTRY_VERIFY(!user.textOf("diffSummary").empty());
        VERIFY_SAYS(user.rowsOf("differences", 2), "blocks.1.up.weight|changed", "mask|same");
        auto& table = user.get<QTreeView>("differences");
        table.header()->setSortIndicator(2, Qt::AscendingOrder);
        QTRY_COMPARE(table.model()->index(0, 1).data().toString(), "same");
    }

    void aRunIsComparedWithItsPublishedModel() {
        const fs::path run = testData("architectures/mixtral");
        const fs::path published = run / "truth-published";
        for (const auto& [first, second] : {std::pair(run, published), std::pair(published, run)}) {
            Driver user;
            user.open(first);
            user.window.compareWith(at(second));
            QTRY_VERIFY(!user.textOf("diffSummary").empty());
            auto& table = user.get<QAbstractItemView>("differences");
            const QModelIndexList experts = table.model()->match(table.model()->index(0, 0), Qt::DisplayRole,
                                                                 ".experts.", 1, Qt::MatchContains);
            table.setCurrentIndex(experts.value(0));
            auto& own = user.get<ui::HeatMap>("firstMap");
            auto& respelled = user.get<ui::HeatMap>("secondMap");
            auto& difference = user.get<ui::HeatMap>("differenceMap");
            QTRY_VERIFY(own.isSettled() && respelled.isSettled() && difference.isSettled());
            QVERIFY(!respelled.picture().values.empty() && !difference.picture().values.empty());
            QVERIFY(difference.ownSpan().limit <
                    own.ownSpan().limit / 100);  // the published model is in bf16
        }
    }
};

const bool kPicturesTest = addSuite<PicturesTest>(__FILE__);

}  // namespace lens::testing

#include "pictures_test.moc"
