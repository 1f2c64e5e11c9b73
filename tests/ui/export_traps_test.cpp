#include <QApplication>
#include <QCheckBox>
#include <QComboBox>
#include <QMessageBox>
#include <QProgressBar>
#include <QSignalSpy>
#include <QTabWidget>

#include "core/io/folder.h"
#include "tests/ui/driver.h"
#include "ui/bridge/strings.h"
#include "ui/export/preselection.h"

namespace lens::testing {

class ExportTrapsTest : public QObject {
    Q_OBJECT

    static bool isInSight(Driver& user, const char* name) {
        QCoreApplication::sendPostedEvents(nullptr, QEvent::LayoutRequest);
        const auto& widget = user.get<QWidget>(name);
        return widget.isVisible() &&
               user.window.rect().contains(QRect(widget.mapTo(&user.window, QPoint()), widget.size()));
    }

private slots:
    void everyPageLeavesTheExportInSightOnASmallScreen() {
        const QSize room(1280 - 6, 720 - 40);
        const Scratch scratch;
        Driver user;
        user.window.resize(room);
        user.open(testData("runs/sft-faulty"));
        user.waitForExactOverview();
        user.window.compareWith(at(testData("runs/sft-faulty/checkpoint-8")));
        QTRY_VERIFY(!user.textOf("diffSummary").empty());
        user.beginExport(scratch / "out");
        user.click("more");
        const QSize dialog = user.get<QWidget>("startExport").window()->minimumSizeHint();
        QVERIFY(dialog.width() <= room.width() && dialog.height() <= room.height());
        user.click("startExport");
        QVERIFY(isInSight(user, "exportProgress"));
        user.outcomeOfExport();

        auto& pages = user.get<QTabWidget>("pages");
        for (int page = 0; page < pages.count(); ++page) {
            pages.setCurrentIndex(page);
            QVERIFY(isInSight(user, "exportOutcome"));
            QCOMPARE(user.window.size(), room);
            QVERIFY2(pages.widget(page)->minimumSizeHint().height() <= pages.widget(page)->height(),
                     qPrintable(pages.tabText(page)));
        }
    }

    void differentThingsGetDifferentFolders() {
        const Scratch scratch;
        Driver user;
        user.open(scratch.copyOf("llama-z3-bf16-w2-lora", "run"));
        const auto folder = [&user] { return fs::path(user.textOf("destination")).filename().string(); };
        user.click("export");
        QCOMPARE(folder(), "export-run-global_step2-merged");
        user.chooseItem("lora", "The adapter alone");
        QCOMPARE(folder(), "export-run-global_step2-adapter");
        user.chooseItem("lora", "Every tensor");
        QCOMPARE(folder(), "export-run-global_step2");
        user.chooseItem("dtype", "fp16");
        user.chooseItem("exportState", "Adam's exp_avg");
        QCOMPARE(folder(), "export-run-global_step2-exp_avg-fp32");
        user.waitForPreview();
        VERIFY_SAYS(user.textOf("command"), "export-run-global_step2-exp_avg-fp32 ");
        user.type("destination", "mine");
        user.chooseItem("dtype", "fp16");
        QCOMPARE(folder(), "mine");
        user.clickText("Cancel");

        QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);
        user.get<QAction>("exportSelection").trigger();
        QCOMPARE(folder(), "export-run-global_step2-selection");
    }

    void stepsAndFilesOfOneFolderGetDifferentFolders() {
        const Scratch scratch;
        for (const char* file : {"ema.bin", "last.bin"})
            saveWeights(scratch / "files" / file, {{"w", {2}, noise(1)}});
        const fs::path run = realCheckpoint("z3-bf16-w3");
        std::set<fs::path> destinations;
        for (const fs::path& path : {run / "global_step1", run / "global_step2", scratch / "files/ema.bin",
                                     scratch / "files/last.bin"}) {
            Job job;
            destinations.insert(ui::usualDestination(makeLocalService()->open(path, {}, job)));
        }
        QCOMPARE(destinations.size(), 4U);
    }

    void enterTwiceReplacesNothingAndTheQuestionShowsTheLoss() {
        const Scratch scratch;
        exportNow(realCheckpoint("z3-bf16-w3"), {.destination = scratch / "out"});
        const Snapshot before = snapshotOf(scratch / "out");
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3"));
        user.get<QAction>("exportSelection").trigger();
        user.type("destination", ui::fromPath(scratch / "out"));
        user.waitForPreview();
        VERIFY_SAYS(user.textOf("command"), "--overwrite");
        QTest::keyClick(&user.get<QWidget>("destination"), Qt::Key_Return);
        auto* question = user.window.findChild<QMessageBox*>();
        QVERIFY(question != nullptr);
        VERIFY_SAYS(question->text().toStdString(), "an export of step 2 in fp32", "You would lose",
                    "model.safetensors", "1 tensor as bf16");
        QTest::keyClick(question, Qt::Key_Return);
        QVERIFY(!question->isVisible() && !user.get<QWidget>("exportProgress").isVisible());
        QVERIFY(snapshotOf(scratch / "out") == before);
    }

    void enterDoesNotStopARunningExport() {
        const Scratch scratch;
        Driver user;
        user.open(sparseWeights(scratch / "large.safetensors", 1 << 26));
        user.beginExport(scratch / "out");
        user.click("startExport");
        QVERIFY(!user.window.close());
        auto* question = user.window.findChild<QMessageBox*>();
        VERIFY_SAYS(question->text().toStdString(), "% done", "That work is lost");
        QTest::keyClick(question, Qt::Key_Return);
        VERIFY_SAYS(user.outcomeOfExport(), "Exported");
        QVERIFY(user.window.isVisible());
    }

    void oneBarGoesFromNothingToAllWithVerify() {
        const Scratch scratch;
        Driver user;
        user.open(realCheckpoint("pipe-z1-bf16-w4-pp2"));
        user.beginExport(scratch / "out");
        user.click("verify");
        user.waitForPreview();
        const QSignalSpy changes(user.get<QWidget>("exportProgress").findChild<QProgressBar*>(),
                                 &QProgressBar::valueChanged);
        user.click("startExport");
        VERIFY_SAYS(user.textOf("exportRoute"), "From pipe-z1-bf16-w4-pp2 / global_step",
                    "to " + to(scratch / "out").string());
        VERIFY_SAYS(user.outcomeOfExport(), "verified");
        std::vector<int> values;
        for (const QVariantList& change : changes) values.push_back(change[0].toInt());
        QVERIFY(values.size() > 2 && std::ranges::is_sorted(values) && values.back() == 1000);
    }

    void theDialogRemembersChoicesButNoWaiver() {
        const Scratch scratch;
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3"));
        user.beginExport(scratch / "out");
        user.chooseItem("dtype", "fp16");
        user.chooseItem("format", "pytorch_model.bin");
        user.chooseItem("shardSize", "2GB");
        for (const char* box : {"verify", "allowDamage"}) user.get<QCheckBox>(box).setChecked(true);
        user.waitForPreview();
        user.click("startExport");
        user.outcomeOfExport();
        user.beginExport(scratch / "again");
        QVERIFY(user.textOf("command").ends_with("--dtype fp16 --format bin --max-shard-size 2GB --verify"));

        user.window.settings().save();
        const ui::ExportHabits stored = ui::Settings::load().exportHabits;
        QVERIFY(stored.dtype == "fp16" && stored.format == "bin" && stored.shardSize == "2GB" &&
                stored.verify);
    }

    void eachDtypeHasItsSize() {
        const Scratch scratch;
        saveWeights(scratch / "a.bin", {{"w", {1000, 500}, noise(1)}});
        Driver user;
        user.open(scratch / "a.bin");
        user.beginExport(scratch / "out");
        const auto& dtype = user.get<QComboBox>("dtype");
        QCOMPARE(dtype.itemText(0), "fp32 · 2.00 MB");
        QCOMPARE(dtype.itemText(2), "bf16 · 1.00 MB");
    }

    void anOptionThatDoesNotApplySaysWhy() {
        const Scratch scratch;
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3"));
        user.beginExport(scratch / "out");
        QCOMPARE(user.textOf("loraReason"), "The checkpoint has no LoRA");
        QVERIFY(user.textOf("shardSizeReason").empty());
        user.type("destination", "out.safetensors");
        QCOMPARE(user.textOf("shardSizeReason"), "The export is one file");
        VERIFY_SAYS(user.textOf("command"), (fs::current_path() / "out.safetensors").string());
    }

    void anExportMentionsWhatWasFound() {
        const Scratch scratch;
        Driver user;
        user.open(testData("runs/sft-faulty"));
        user.waitForExactOverview();
        user.beginExport(scratch / "out");
        VERIFY_SAYS(user.textOf("planNotice"), "4 warnings",
                    "outlier in model.layers.6.mlp.down_proj.weight");
        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "Exported", "never updated in model.layers.5");
        QVERIFY(user.get<ui::Notice>("exportOutcome").tone() == ui::Notice::Tone::Warning);
    }

    void aTieThatTheExportLostIsNotGreen() {
        const Scratch scratch;
        Driver user;
        user.open(realCheckpoint("z3-bf16-w3"));
        user.showPage("Shared weights");
        auto& verdict = user.get<ui::Notice>("verdict");
        QTRY_VERIFY(verdict.tone() == ui::Notice::Tone::Good);
        QTRY_COMPARE(user.get<ui::HeatMap>("differenceMap").remark(), "No difference");
        const auto heightOf = [&user](const char* name) {
            user.get<ui::HeatMap>(name).replot();
            return user.get<ui::HeatMap>(name).axisRect()->height();
        };
        QTRY_COMPARE(heightOf("differenceMap"), heightOf("firstMap"));
        user.beginExport(scratch / "out");
        user.chooseItem("ties", "Keep one name");
        user.exportInFp32();
        QTRY_VERIFY(user.textOf("verdict").ends_with("nothing there records the tie."));
        QVERIFY(verdict.tone() == ui::Notice::Tone::Warning);
    }
};

const bool kExportTrapsTest = addSuite<ExportTrapsTest>(__FILE__);

}  // namespace lens::testing

#include "export_traps_test.moc"
