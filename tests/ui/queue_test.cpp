#include <QApplication>
#include <QClipboard>
#include <QLineEdit>
#include <QProcess>

#include "core/formats/json.h"
#include "core/io/folder.h"
#include "tests/support/runs.h"
#include "tests/ui/driver.h"
#include "ui/bridge/strings.h"

namespace lens::testing {

class QueueTest : public QObject {
    Q_OBJECT

    static void openDialog(Driver& user, const fs::path& destination) {
        QCoreApplication::sendPostedEvents(nullptr, QEvent::DeferredDelete);  // an earlier dialog
        user.click("exportSteps");
        Driver::waitUntil([&] { return user.window.findChild<QWidget*>("destination") != nullptr; },
                          "the dialog");
        user.get<QLineEdit>("destination").setText(ui::fromPath(to(destination)));
    }

    static void start(Driver& user, const QString& dtype = "fp32") {
        user.chooseItem("dtype", dtype);
        user.waitForPreview();
        user.click("startExport");
    }

    static std::string outcomeOfQueue(Driver& user) {
        Driver::waitUntil([&] { return user.get<QWidget>("export").isEnabled(); }, "the queue");
        return user.textOf("queueSummary");
    }

    static double normOf(const fs::path& model, const std::string& name) {
        double squares = 0;
        for (const double value : valuesOf(opened(model)->tensors.find(name)->weights()))
            squares += value * value;
        return std::sqrt(squares);
    }

private slots:
    void threeStepsGoThroughTheQueueAndOneIsCancelled() {
        const Scratch scratch;
        const fs::path out = scratch / "far/away/from/it";
        Driver user;
        user.open(copyOfFaultyRun(scratch));
        user.waitForExactRun("Steps");
        user.tickSteps({0, 1, 2});
        VERIFY_SAYS(user.textOf("deletionCost"), "Deleting 3 steps would free 3.", "the only copy");
        openDialog(user, out);
        start(user);
        user.click("queueButton1");
        VERIFY_SAYS(outcomeOfQueue(user), "2 exported", "1 cancelled", "jump in model.layers.6");
        QVERIFY(listFolder(out) == std::vector<std::string>({"checkpoint-4", "checkpoint-12"}));
        const std::string name = "model.layers.6.mlp.down_proj.weight";
        const Json norms = readJsonFile(testData("runs/sft-faulty/truth.json"))["norm"][name];
        QCOMPARE(normOf(out / "checkpoint-4", name), norms[0].get<double>());
        QCOMPARE(normOf(out / "checkpoint-12", name), norms[2].get<double>());
        QTRY_VERIFY(user.textOf("deletionCost").find("the weights of checkpoint-8:") != std::string::npos);
        VERIFY_SAYS(user.rowsOf("stepTable", 8), "it/checkpoint-4 (fp32)", "none found");

        openDialog(user, out);
        start(user);
        VERIFY_SAYS(outcomeOfQueue(user), "1 exported", "2 there already");
        QCOMPARE(normOf(out / "checkpoint-8", name), norms[1].get<double>());
        user.click("copyDeletion");
        VERIFY_SAYS(QApplication::clipboard()->text().toStdString(), "rm -r -- ", "run/checkpoint-4 ",
                    "run/checkpoint-12");
        QVERIFY(fs::exists(scratch / "run/checkpoint-4"));
        user.window.settings().save();
        QCOMPARE(ui::Settings::load().exportFolders, QStringList{ui::fromPath(to(out))});
    }

    void aRunningExportIsCancelledAloneAndClosingCancelsAll() {
        const Scratch scratch;
        for (const char* step : {"1", "2", "3"}) {
            const fs::path folder = scratch / "run" / (std::string("checkpoint-") + step);
            fs::create_directories(folder);
            sparseWeights(folder / "model.safetensors", *step == '2' ? 5 : 1 << 27);
        }
        Driver user;
        user.open(scratch / "run");
        user.waitForExactRun("Steps");
        user.tickSteps({0, 1, 2});
        openDialog(user, scratch / "out");
        start(user);
        user.click("queueButton0");
        Driver::waitUntil([&] { return user.rowsOf("queue", 3).find("Exported") != std::string::npos; },
                          "the second");
        QVERIFY(!user.window.close());
        user.click("stopAndQuit");
        QTRY_VERIFY(!user.window.isVisible());
        QVERIFY(listFolder(scratch / "out") == std::vector<std::string>{"checkpoint-2"});
    }

    void aFailureStopsNoOtherAndNothingIsReplacedUnasked() {
        const Scratch scratch;
        const fs::path run = copyOfFaultyRun(scratch);
        fs::remove(run / "checkpoint-12/global_step12" / kRank1);
        writeFile(scratch / "out/checkpoint-4/model.safetensors", "precious");
        Driver user;
        user.open(run);
        user.waitForExactRun("Steps");
        user.tickSteps({0, 1, 2});
        openDialog(user, scratch / "out");
        user.chooseItem("stepMode", "Their mean");
        VERIFY_SAYS(user.textOf("planNotice"), "checkpoint-12 is damaged");
        user.chooseItem("stepMode", "Each");
        start(user);
        VERIFY_SAYS(outcomeOfQueue(user), "1 exported", "1 failed", "1 not replaced");
        VERIFY_SAYS(user.rowsOf("queue", 3), "Failed: ", kRank1);
        QCOMPARE(snapshotOf(scratch / "out/checkpoint-4").begin()->second, "precious");

        user.click("queueButton0");
        user.click("replace");
        VERIFY_SAYS(outcomeOfQueue(user), "2 exported");
    }

    void theDialogAveragesAsItsCommandDoes() {
        const Scratch scratch;
        const fs::path run = copyOfFaultyRun(scratch);
        Driver user;
        user.open(run);
        user.waitForExactRun("Steps");
        user.tickSteps({0, 1});
        openDialog(user, at(run / "export"));
        user.chooseItem("stepMode", "Their mean");
        user.waitForPreview();
        VERIFY_SAYS(user.textOf("purpose"), "the mean of 2 steps");
        const fs::path mean = run / "export-mean-of-2-to-checkpoint-8";
        const QString command = ui::toQt(user.textOf("command")).replace("shardlens-cli", SHARDLENS_CLI);
        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "Exported", "the mean of 2 steps");

        const Snapshot ofDialog = snapshotOf(mean);
        fs::remove_all(mean);
        QVERIFY(command.endsWith("--steps 4,8 --average"));
        QCOMPARE(QProcess::execute("sh", {"-c", command + " >/dev/null 2>&1"}), 0);
        QVERIFY(snapshotOf(mean) == ofDialog);
    }
};

const bool kQueueTest = addSuite<QueueTest>(__FILE__);

}  // namespace lens::testing

#include "queue_test.moc"
