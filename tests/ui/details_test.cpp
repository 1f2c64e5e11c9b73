#include <QApplication>
#include <QClipboard>
#include <QSpinBox>
#include <QTabBar>
#include <QTableView>
#include <QTreeView>

#include "core/io/text_file.h"
#include "tests/ui/driver.h"
#include "ui/bridge/strings.h"
#include "ui/plots/bar_plot.h"
#include "ui/plots/line_plot.h"

namespace lens::testing {

class DetailsTest : public QObject {
    Q_OBJECT

private slots:
    void aLargeMatrixShowsItsRootMeanSquareAndANormALine() {
        const Scratch scratch;
        saveWeights(scratch / "a.bin", {{"matrix", {1500, 900}, noise(1)},
                                        {"norm", {40}, [](int64_t i) { return 1 + noise(2)(i); }}});
        Driver user;
        user.open(scratch / "a.bin");
        user.showPage("Tensor");
        user.chooseTensor("matrix");
        VERIFY_SAYS(user.textOf("underMap"), "root mean square");
        user.chooseItem("pooling", "Cells: mean");
        QTRY_VERIFY(user.get<ui::HeatMap>("heatMap").picture().pooling == Pooling::Mean);

        user.chooseTensor("norm");
        auto& line = user.get<ui::LinePlot>("line");
        QTRY_COMPARE(line.graph(0)->dataCount(), 40);
        QVERIFY(line.isVisible() && line.yAxis->range().lower > 0.8);
        QCOMPARE(line.graph(0)->dataMainValue(7), 1 + noise(2)(7));
    }

    void valuesAreLookedUpCopiedAndSaved() {
        const Scratch scratch;
        saveWeights(scratch / "a.bin",
                    {{"cube", {3, 200, 4}, [](int64_t i) { return static_cast<float>(i); }}});
        Driver user;
        user.open(scratch / "a.bin");
        user.showPage("Tensor");
        user.get<QTabBar>("views").setCurrentIndex(1);
        auto& table = user.get<QTableView>("values");
        user.type("goTo", "[2, -10, 1]");
        QTest::keyClick(&user.get<QWidget>("goTo"), Qt::Key_Return);
        QTRY_COMPARE(table.currentIndex().data().toString(), "2361");
        QCOMPARE(user.get<QSpinBox>("slice").value(), 2);

        for (const Qt::Key key : {Qt::Key_Right, Qt::Key_Down})
            QTest::keyClick(&table, key, Qt::ShiftModifier);
        user.click("copyValues");
        QTRY_COMPARE(QApplication::clipboard()->text(), "2361\t2362\n2365\t2366");
        user.chooseInNextDialog(scratch / "slice");
        user.click("saveCsv");
        QTRY_VERIFY(user.textOf("valuesStatus").starts_with("Saved"));
        QVERIFY(readWholeFile(scratch / "slice.csv").starts_with("1600,1601,1602,1603\n1604,"));

        user.type("goTo", "3");
        QTest::keyClick(&user.get<QWidget>("goTo"), Qt::Key_Return);
        QCOMPARE(user.textOf("valuesStatus"), "“3” is no index into 3 × 200 × 4.");
    }

    void singularValuesOfAMatrixAndOfADifference() {
        const Scratch scratch;
        const auto diagonal = [](int64_t i) { return i % 7 == 0 ? static_cast<float>(6 - i / 7 % 6) : 0; };
        saveWeights(scratch / "a.bin", {{"w", {6, 6}, diagonal}});
        saveWeights(scratch / "b.bin", {{"w", {6, 6}, [&](int64_t i) { return diagonal(i) + 0.5F; }}});
        Driver user;
        user.open(scratch / "a.bin");
        user.showPage("Tensor");
        user.get<QTabBar>("views").setCurrentIndex(2);
        Driver::waitUntil([&] { return !user.textOf("spectrumSummary").empty(); }, "libtorch");
        VERIFY_SAYS(user.textOf("spectrumSummary"), "The largest is 6,");

        user.window.compareWith(at(scratch / "b.bin"));
        QTRY_VERIFY(!user.textOf("examineDifference").empty());
        user.click("examineDifference");
        QTRY_VERIFY(user.textOf("spectrumSummary").starts_with("The largest is 3, and makes up 100 %"));
    }

    void aSavedPictureSaysWhatItShows() {
        const Scratch scratch;
        Driver user;
        user.open(testData("runs/sft-faulty"));
        user.showPage("Tensor");
        user.chooseTensor("lm_head.weight");
        auto& map = user.get<ui::HeatMap>("heatMap");
        map.saveAs(ui::fromPath(scratch / "map.png"));
        QTRY_VERIFY(fs::exists(scratch / "map.png"));
        const QImage saved(ui::fromPath(scratch / "map.png"));
        QCOMPARE(saved.text("Title") + ' ' + saved.text("Run") + ' ' + saved.text("Step"),
                 "lm_head.weight sft-faulty checkpoint-12");
        QVERIFY(saved.height() > 2 * map.height());
    }

    void aComparisonMeasuresAgainstTheEarlierStep() {
        const QString blownUp = "model.layers.6.mlp.down_proj.weight";
        Driver user;
        user.open(testData("runs/sft-faulty"));
        user.get<QAction>("compareBefore").trigger();
        QTRY_VERIFY(!user.textOf("diffSummary").empty());
        VERIFY_SAYS(user.textOf("diffSummary"), "From A, sft-faulty / checkpoint-8", "Frozen: 9",
                    "Stuck, though trained: 1");
        VERIFY_SAYS(user.rowsOf("differences", 2), "layers.5.self_attn.k_proj.weight|stuck",
                    "layers.0.mlp.up_proj.weight|frozen");
        auto& table = user.get<QTreeView>("differences");
        const auto relativeChange = [&table] {
            return table.currentIndex().siblingAtColumn(3).data().toDouble();
        };
        QCOMPARE(table.currentIndex().data().toString(), blownUp);
        QVERIFY(relativeChange() > 58 && relativeChange() < 62);

        user.clickText("Swap A and B");
        QTRY_VERIFY(user.textOf("diffSummary").find("From A, sft-faulty / checkpoint-12") !=
                    std::string::npos);
        QCOMPARE(relativeChange(), 0.984);
    }

    void aLayerThatWentNanHasTheTallestBar() {
        const Scratch scratch;
        saveWeights(scratch / "a.bin", {{"h.0.w", {9}, noise(1)}, {"h.1.w", {9}, noise(2)}});
        saveWeights(scratch / "b.bin", {{"h.0.w", {9}, noise(3)}, {"h.1.w", {9}, planted(noise(2), 4, NAN)}});
        Driver user;
        user.open(scratch / "a.bin");
        user.window.compareWith(at(scratch / "b.bin"));
        QTRY_VERIFY(!user.textOf("diffSummary").empty());
        VERIFY_SAYS(user.textOf("diffSummary"), "With NaN or Inf on one side: 1");
        QVERIFY(std::isinf(user.get<ui::BarPlot>("layerChart").bars().at(1).value));
        QCOMPARE(user.get<QLabel>("tensorName").text(), "h.1.w");
    }

    void aComparisonFollowsBarsTheFilterAndTheStepBox() {
        Driver user;
        user.open(testData("runs/sft-faulty"));
        user.get<QAction>("compareBefore").trigger();
        QTRY_VERIFY(!user.textOf("diffSummary").empty());
        auto& chart = user.get<ui::BarPlot>("layerChart");
        chart.replot();
        QCOMPARE(chart.xAxis->tickVectorLabels().join(' '), "0 1 2 3 4 5 6 7");
        const double layer2 = chart.xAxis->coordToPixel(chart.xAxis->tickVector()[2]);
        QTest::mouseClick(&chart, Qt::LeftButton, {}, {qRound(layer2), chart.height() / 2});
        QVERIFY(user.get<QLabel>("tensorName").text().startsWith("model.layers.2."));

        user.type("filter", "layers.[12].*.up_proj");
        QTRY_COMPARE(user.rowsOf("differences"),
                     "model.layers.1.mlp.up_proj.weight\nmodel.layers.2.mlp.up_proj.weight\n");
        QCOMPARE(chart.bars().size(), 2U);

        const ui::DocumentPtr before = user.window.document();
        QTest::keyClick(&user.get<QWidget>("steps"), Qt::Key_Up);
        QTRY_VERIFY(user.window.document() != before && !user.textOf("diffSummary").empty());
        VERIFY_SAYS(user.textOf("diffSummary"),
                    "From A, sft-faulty / checkpoint-8, to B, sft-faulty / checkpoint-12");
    }
};

const bool kDetailsTest = addSuite<DetailsTest>(__FILE__);

}  // namespace lens::testing

#include "details_test.moc"
