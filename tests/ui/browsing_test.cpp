#include <QClipboard>
#include <QComboBox>
#include <QHeaderView>
#include <QMimeData>
#include <QSplitter>
#include <QTreeView>

#include "core/io/text_file.h"
#include "tests/ui/driver.h"
#include "ui/bridge/strings.h"

namespace lens::testing {

class BrowsingTest : public QObject {
    Q_OBJECT

private slots:
    void theSampleOpensWithItsSummary() {
        Driver user;
        user.click("openSample");
        QTRY_VERIFY(user.window.document());
        QCOMPARE(user.window.windowTitle(), "llama-z3-bf16-w2 / global_step2 — Shardlens");
        VERIFY_SAYS(user.textOf("summary"), "ZeRO stage 3", "2 ranks", "18.6 K parameters",
                    "bf16, fp32 masters", "step 2", "DeepSpeed 0.19.6");
    }

    void theTreeFiltersGroupsAndSorts() {
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3-frozen"));
        user.type("filter", "UP.weight");
        QTRY_COMPARE(
            user.rowsOf("tree", 5),
            "Group 0 “decay” · lr 0.003333, weight decay 0.1||||377\n  blocks.1.up.weight||29 × 13|fp32|377\n"
            "Frozen|frozen|||377\n  blocks.0.up.weight|frozen|29 × 13|bf16|377\n");
        user.get<QComboBox>("grouping").setCurrentIndex(1);
        QTRY_COMPARE(user.rowsOf("tree"), "blocks\n  0\n    up\n      weight\n  1\n    up\n      weight\n");
        user.type("filter", "buffer");
        user.get<QTreeView>("tree").header()->setSortIndicator(4, Qt::DescendingOrder);
        QTRY_COMPARE(user.rowsOf("tree"), "mask\ntable\npositions\nseen\n");
    }

    void theFileViewShowsEachRanksSlice() {
        Driver user;
        user.open(realCheckpoint("llama-z3-bf16-w2"));
        user.waitForExactOverview();  // as new readings build a filtered tree anew
        user.type("filter", "embed");
        user.get<QComboBox>("grouping").setCurrentIndex(2);
        QTRY_VERIFY(user.rowsOf("tree").starts_with("rank 0"));
        auto& tree = user.get<QTreeView>("tree");
        tree.expand(tree.model()->index(1, 0));
        QTRY_VERIFY(tree.model()->rowCount(tree.model()->index(1, 0)) > 0);
        VERIFY_SAYS(
            user.rowsOf("tree", 3),
            std::string(kRank1) + "||optimizer shard\n  model.embed_tokens.weight||[48, 0] – [95, 31]");
    }

    void aDropOpensARunAndItsStepsCanBeChosen() {
        Driver user;
        QMimeData data;
        data.setUrls({QUrl::fromLocalFile(ui::fromPath(realCheckpoint("trainer-qwen2-z3-w2")))});
        QDragEnterEvent enter({50, 50}, Qt::CopyAction, &data, Qt::LeftButton, {});
        QDropEvent drop(QPointF(50, 50), Qt::CopyAction, &data, Qt::LeftButton, {});
        QCoreApplication::sendEvent(&user.window, &enter);
        QCoreApplication::sendEvent(&user.window, &drop);
        QTRY_VERIFY(user.window.document());
        QCOMPARE(user.window.document()->info().facts.step, 4);
        QTest::keyClick(&user.get<QComboBox>("steps"), Qt::Key_Up);
        QTRY_COMPARE(user.window.document()->info().facts.step, 2);
    }

    void aCancelledSwitchOfStepPutsTheBoxBack() {
        Driver user;
        auto& steps = user.get<QComboBox>("steps");
        auto& exportButton = user.get<QWidget>("export");
        user.open(realCheckpoint("trainer-qwen2-z3-w2"));
        QTest::keyClick(&steps, Qt::Key_Up);
        QVERIFY(!exportButton.isEnabled());
        user.clickText("Cancel");
        QTRY_VERIFY(exportButton.isEnabled());
        QCOMPARE(user.window.document()->info().facts.step, 4);
        QCOMPARE(steps.currentText(), "checkpoint-4 / global_step4");
    }

    void selectedFilesStandForTheirTensors() {
        const Scratch scratch;
        SyntheticRun{
            .ranks = 40,
            .groups = {{{"gain", {}, noise(1)}, {"left", {40, 2}, noise(2)}, {"right", {40, 2}, noise(3)}}}}
            .save(scratch / "tag");
        Driver user;
        user.open(scratch / "tag");
        user.get<QComboBox>("grouping").setCurrentIndex(2);
        QTRY_VERIFY(user.rowsOf("tree").starts_with("rank 0"));
        auto& tree = user.get<QTreeView>("tree");
        auto& compare = user.get<QAction>("compareSelected");

        tree.selectAll();
        QVERIFY(user.get<QAction>("exportSelection").isEnabled() && !compare.isEnabled());
        user.get<QAction>("copyNames").trigger();
        QTRY_COMPARE(QApplication::clipboard()->text(), "gain\nleft\nright");

        tree.setCurrentIndex(tree.model()->index(1, 0));  // a scalar lies on rank 0 alone
        QVERIFY(compare.isEnabled());
        compare.trigger();
        QTRY_VERIFY(user.rowsOf("pairs", 3).starts_with("left|right|your choice"));
    }

    void aBadPathIsExplainedAndTheOpenCheckpointStays() {
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3"));
        const Scratch scratch;
        user.window.open(at(scratch / ""));
        QTRY_VERIFY(!user.textOf("openFault").empty());
        VERIFY_SAYS(user.textOf("openFault"), "is not a checkpoint");
        VERIFY_SAYS(user.rowsOf("tree"), "embed.weight");
    }

    void damageLeadsToItsRemedy() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("z3-bf16-w3");
        fs::create_directories(scratch / "node");
        fs::rename(run / "global_step2" / kRank1, scratch / "node" / kRank1);
        Driver user;
        user.open(run);
        VERIFY_SAYS(user.textOf("health"), "1 error");
        VERIFY_SAYS(user.rowsOf("tree", 2), "embed.weight|lost");
        user.showPage("Findings");
        user.chooseInNextDialog(scratch / "node");
        user.clickText("Add folder…");
        QTRY_COMPARE(user.textOf("health"), "weights read: no problems");
    }

    void aFailedOpeningOffersItsRemedyToo() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("z2-bf16-w3");
        fs::create_directories(scratch / "node");
        fs::rename(run / "global_step2/mp_rank_00_model_states.pt",
                   scratch / "node/mp_rank_00_model_states.pt");
        Driver user;
        user.window.open(at(run));
        QTRY_VERIFY(!user.textOf("openFault").empty());
        QVERIFY(user.textOf("openFault").find("--") == std::string::npos);
        user.chooseInNextDialog(scratch / "node");
        user.clickText("Add folder…");
        QTRY_COMPARE(user.textOf("health"), "weights read: no problems");
    }

    void aFindingJumpsToItsTensor() {
        const Scratch scratch;
        saveWeights(scratch / "a.bin",
                    {{"fine", {2, 2}, noise(1)}, {"größe_层<b>", {3}, [](int64_t) { return NAN; }}});
        Driver user;
        user.open(scratch / "a.bin");
        user.showPage("Findings");
        user.click("check");
        QTRY_COMPARE(user.textOf("health"), "checked: 1 error");
        QTest::qWait(0);
        user.clickText("Show tensor");
        QTRY_COMPARE(user.textOf("tensorName"), "größe_层<b>");
        QCOMPARE(user.get<QLabel>("tensorName").textFormat(), Qt::PlainText);
        QVERIFY(user.get<QTreeView>("tree")
                    .currentIndex()
                    .data(Qt::ToolTipRole)
                    .toString()
                    .contains("größe_层&lt;b&gt;"));
    }

    void settingsAsTheFirstReleaseStoredThemStillLoad() {
        writeFile(fs::path(qgetenv("XDG_CONFIG_HOME").toStdString()) / "shardlens/shardlens.ini",
                  readWholeFile(testData("release-0.1/shardlens.ini")));
        ui::Settings settings = ui::Settings::load();
        const QStringList recent{"/tmp/runs/größe, b/global_step2", "/tmp/runs/a/global_step2"};
        QCOMPARE(settings.recent, recent);
        QVERIFY(settings.theme == ui::Theme::Dark);

        const ui::MainWindow window({}, {}, settings, {});
        QCOMPARE(window.findChild<QComboBox*>("grouping")->currentText(), "By file and rank");
        QVERIFY(QSplitter().restoreState(settings.splitter));
        QCOMPARE(settings.geometry.size(),
                 window.saveGeometry().size());  // Qt applies it only on a like screen

        settings.addRecent(recent[1]);
        settings.save();
        QCOMPARE(ui::Settings::load().recent, QStringList({recent[1], recent[0]}));
    }

    void aFolderNamedLikeAFileIsStillExportedToAFolder() {
        const Scratch scratch;
        Driver user;
        user.open(scratch.copyOf("llama-z3-bf16-w2", "iter_3.pth"));
        user.click("export");
        QCOMPARE(user.textOf("destination"), at(scratch / "export-iter_3-global_step2").string());
    }
};

const bool kBrowsingTest = addSuite<BrowsingTest>(__FILE__);

}  // namespace lens::testing

#include "browsing_test.moc"
