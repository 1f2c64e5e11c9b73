#include <QAction>
#include <QApplication>
#include <QClipboard>
#include <QLineEdit>

#include "tests/ui/driver.h"

namespace lens::testing {

class UniversalWindowTest : public QObject {
    Q_OBJECT

private slots:
    void itEndsWithTheConfigLineAndWhatIsNotRestored() {
        const Scratch scratch;
        Driver user;
        const fs::path run = realCheckpoint("z2-fp16-w4-round-robin");
        user.open(run);
        user.get<QAction>("exportUniversal").trigger();
        VERIFY_SAYS(user.get<QLineEdit>("destination").text().toStdString(), "/universal-z2-fp16");
        user.type("destination", QString::fromStdString(to(scratch / "out")));
        user.waitForPreview();
        VERIFY_SAYS(user.textOf("planNotice"), "round_robin_gradients", "no buffer",
                    "\n  saved = torch.load(");
        VERIFY_SAYS(user.textOf("command"), " universal ");
        user.click("copyExportAsPython");
        VERIFY_SAYS(QApplication::clipboard()->text().toStdString(), "checkpoint.universal(");

        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "a universal checkpoint", "load_universal",
                    "round_robin_gradients");
        user.clickText("Copy the config line");
        QCOMPARE(QApplication::clipboard()->text(), R"("checkpoint": {"load_universal": true})");
        exportNow(scratch / "out", {.destination = scratch / "back.bin"});
        VERIFY_NO_FAULT(faultAgainst(scratch / "back.bin", run / "truth.safetensors"));
    }

    void theDialogSaysWhyARunCannotBeConverted() {
        Driver user;
        user.open(realCheckpoint("pipe-z1-bf16-w4-pp2"));
        user.get<QAction>("exportUniversal").trigger();
        user.waitForRefusal();
        VERIFY_SAYS(user.textOf("planNotice"), "a pipeline");
    }
};

const bool kUniversalWindowTest = addSuite<UniversalWindowTest>(__FILE__);

}  // namespace lens::testing

#include "universal_window_test.moc"
