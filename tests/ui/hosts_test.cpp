#include <QApplication>
#include <QComboBox>
#include <QLineEdit>
#include <QListWidget>
#include <QMessageBox>
#include <csignal>

#include "core/io/folder.h"
#include "tests/support/runs.h"
#include "tests/ui/driver.h"
#include "ui/bridge/strings.h"
#include "ui/remote/prompt_dialog.h"

namespace lens::testing {

/// What the window has only for other machines.
class HostsTest : public QObject {
    Q_OBJECT

    static void chooseEntry(Driver& user, const QString& name) {
        auto& entries = user.get<QListWidget>("remoteEntries");
        Driver::waitUntil([&] { return !entries.findItems(name, Qt::MatchExactly).isEmpty(); }, "the folder");
        entries.setCurrentItem(entries.findItems(name, Qt::MatchExactly)[0]);
    }

    static void waitForButton(Driver& user, const char* name) {
        Driver::waitUntil([&] { return user.window.findChild<QPushButton*>(name) != nullptr; }, name);
    }

    void startExportThere(Driver& user, const SshHost& host) {
        user.open(there(llama_));
        user.beginExport(there(host / "out"));
        user.click("startExport");
        QVERIFY(waitForExportIn(host / "home"));
    }

    const fs::path llama_ = realCheckpoint("llama-z3-bf16-w2");

private slots:
    void fromTheConfigsHostsToACheckpoint() {
        const SshHost host;
        host.removeProgram();
        fs::create_directories(host / "home/runs");
        fs::copy(llama_, host / "home/runs/<b>sft", fs::copy_options::recursive);
        writeFile(ui::toPath(QDir::homePath()) / ".ssh/config", "Host gpu-login other *.example\n");
        Driver user(host.access());
        user.get<QAction>("openRemote").trigger();
        QTRY_COMPARE(user.get<QComboBox>("remoteHost").count(), 2);
        QVERIFY(!user.get<QWidget>("chooseRemote").isEnabled());
        user.type("remotePrefix", "nice");
        user.get<QWidget>("remoteHost").setFocus();
        QTest::keyClick(&user.get<QWidget>("remoteHost"), Qt::Key_Return);
        waitForButton(user, "copyProgram");
        VERIFY_SAYS(user.window.findChild<QMessageBox*>()->text().toStdString(),
                    "gpu-login has no shardlens-cli", "/.cache/shardlens");
        user.click("copyProgram");

        chooseEntry(user, "runs");
        QTest::keyClick(&user.get<QWidget>("remoteEntries"), Qt::Key_Return);
        chooseEntry(user, "<b>sft");
        user.click("chooseRemote");
        QTRY_COMPARE(user.window.windowTitle(), "gpu-login: <b>sft / global_step2 — Shardlens");
        user.waitForExactOverview();
        QCOMPARE(host.logins(), 1);
        user.click("export");
        VERIFY_SAYS(user.textOf("command"), "'ssh://gpu-login/", "--remote-prefix nice");

        user.window.settings().save();
        const ui::Settings stored = ui::Settings::load();
        QCOMPARE(stored.remotePrefixes.value("gpu-login"), "nice");
        QCOMPARE(stored.recent[0], "ssh://gpu-login" + ui::fromPath(host / "home/runs/<b>sft/global_step2"));
    }

    void aDeclinedCopyOrARefusedKeyAsksOnlyOnce() {
        const SshHost host;
        host.removeProgram();
        Driver user(host.access());
        user.window.open(there(llama_));
        waitForButton(user, "declineCopy");
        user.click("declineCopy");
        user.waitForText("openFault", "has no shardlens-cli");
        writeFile(host / "authorized_keys", "");
        user.clickText("Try again");
        user.waitForText("openFault", "refused your key");
        QVERIFY(host.logins() == 2 && listFolder(host / "home").empty());
    }

    void theDestinationMovesBetweenThereAndHere() {
        const SshHost host;
        Driver user(host.access());
        user.open(there(llama_));
        user.click("export");
        const std::string beside = user.textOf("destination");
        QVERIFY(beside.starts_with("ssh://cluster/"));
        user.chooseItem("where", "To this computer");
        QCOMPARE(fs::path(user.textOf("destination")),
                 ui::toPath(QDir::homePath()) / fs::path(beside).filename());
        user.type("destination", "ssh://clu/out");
        VERIFY_SAYS(user.textOf("planNotice"), "the checkpoint's own host");
        QVERIFY(user.get<QComboBox>("where").currentText().startsWith("On cluster") && host.logins() == 1);
    }

    void anExportThereIsFoundAgainAfterALostConnection() {
        const SshHost host;
        ExportGate gate(host / "out");
        Driver user(host.access());
        startExportThere(user, host);
        host.signalClient(SIGKILL);
        VERIFY_SAYS(user.outcomeOfExport(), "out of sight", "goes on there");
        user.waitForText("openFault", "Not connected to cluster");

        user.clickText("Find it again");
        user.waitForText("exportRoute", "Begun earlier");
        gate.open();
        VERIFY_SAYS(user.outcomeOfExport(), "Exported", "Proved");
        QVERIFY(user.textOf("openFault").empty() && host.logins() == 2);
    }

    void anExportThereOutlivesTheWindow() {
        const SshHost host;
        ExportGate gate(host / "out");
        {
            Driver user(host.access());
            startExportThere(user, host);
            user.window.close();
            user.click("leaveAndQuit");
            QTRY_VERIFY(!user.window.isVisible());
        }
        gate.open();
        Driver nextDay(host.access());
        nextDay.open(there(realCheckpoint("z3-bf16-w3")));
        VERIFY_SAYS(nextDay.outcomeOfExport(), "Exported", there(host / "out").native());
    }

    void aStopThatNeverArrivedKeepsTheWindowOpen() {
        const SshHost host;
        ExportGate gate(host / "out");
        Driver user(host.access());
        startExportThere(user, host);
        host.signalClient(SIGSTOP);
        user.window.close();
        user.click("stopAndQuit");
        VERIFY_SAYS(user.outcomeOfExport(), "out of sight");
        QVERIFY(user.window.isVisible());

        gate.open();
        QVERIFY(waitForExportsToEndIn(host / "home"));
        fs::remove(host / "out/model.safetensors");
        user.clickText("Find it again");
        user.waitForText("exportOutcome", "since been moved, changed or deleted");
    }

    void aQueueThatWasCutOffStaysInSightAndGoesOn() {
        const SshHost host;
        const Scratch scratch;
        ExportGate gate(host / "out/checkpoint-4");
        Driver user(host.access());
        user.open(there(copyOfFaultyRun(scratch)));
        user.waitForExactRun("Steps");
        user.tickSteps({0, 1, 2});
        user.click("exportSteps");
        waitForButton(user, "startExport");
        user.type("destination", ui::fromPath(there(host / "out")));
        user.waitForPreview();
        user.click("startExport");
        QVERIFY(waitForExportIn(host / "home"));
        host.signalClient(SIGKILL);
        user.waitForText("queueSummary", "1 out of sight on the host, 2 not exported");

        user.waitForText("openFault", "Not connected");
        const ui::DocumentPtr before = user.window.document();
        user.clickText("Reconnect");
        QTRY_VERIFY_WITH_TIMEOUT(user.window.document() != before, 60'000);
        gate.open();
        QVERIFY(waitForExportsToEndIn(host / "home"));
        user.clickText("Go on");
        user.waitForText("queueSummary", ": 2 exported, 1 there already");
        Driver::waitUntil([&] { return user.textOf("deletionCost").find("only copy") == std::string::npos; },
                          "the exports");

        host.signalClient(SIGKILL);
        user.waitForText("deletionCost", "only copy");
    }

    void cancellingOpenRemoteUndoesIt() {
        const SshHost host;
        Driver user(host.access());
        user.open(there(llama_));
        user.get<QAction>("openRemote").trigger();
        user.type("remotePrefix", "nice");
        user.click("connectRemote");
        QTRY_VERIFY_WITH_TIMEOUT(user.get<QWidget>("chooseRemote").isEnabled(), 60'000);
        user.clickText("Cancel");
        QTRY_VERIFY_WITH_TIMEOUT(!host.signalClient(0), 60'000);
        QVERIFY(user.window.settings().remotePrefixes.isEmpty());
        user.open(there(llama_));
        QCOMPARE(host.logins(), 2);
    }

    void anExportToHereResumesWithOneClick() {
        const SshHost host;
        const fs::path run = saveLargeRun(host / "run/tag");
        host.cutConnectionsAfter(9'000'000);
        Driver user(host.access());
        user.open(there(run));
        user.beginExport(host / "out");
        user.chooseItem("dtype", "fp32");
        user.waitForPreview();
        user.click("startExport");
        VERIFY_SAYS(user.outcomeOfExport(), "interrupted", "What has arrived is kept");
        user.clickText("Resume");
        VERIFY_SAYS(user.outcomeOfExport(), "Exported");
        exportNow(run, {host / "local"});
        QVERIFY(snapshotOf(host / "out") == snapshotOf(host / "local"));
    }

    void aSilentHostHoldsNothingUp() {
        const SshHost host;
        Driver user(host.access());
        user.open(there(llama_));
        host.signalClient(SIGSTOP);
        user.showPage("Tensor");
        user.window.open(there(llama_));
        user.clickText("Cancel");
        QTRY_VERIFY(user.get<QWidget>("export").isEnabled());
        user.window.open(llama_);
        QTRY_VERIFY(user.window.windowTitle().startsWith("llama"));
    }

    void eachPromptGetsItsKindOfDialog() {
        ui::PromptDialog secret("gpu-login", "(me@gpu-login) <b>Verification code: ", "");
        auto* field = secret.findChild<QLineEdit*>("secret");
        QCOMPARE(field->echoMode(), QLineEdit::Password);
        secret.show();
        QTest::keyClicks(field, " 12 34");
        QTest::keyClick(field, Qt::Key_Return);
        QCOMPARE(secret.result(), QDialog::Accepted);
        QCOMPARE(secret.answer(), " 12 34");
        QCOMPARE(secret.findChild<QLabel*>("prompt")->textFormat(), Qt::PlainText);

        const ui::PromptDialog hostKey(
            "gpu-login",
            "The key is SHA256:x.\nAre you sure you want to continue connecting (yes/no/[fingerprint])? ",
            "");
        QVERIFY(hostKey.findChild<QLineEdit*>() == nullptr && hostKey.answer() == "yes");
        for (const QPushButton* button : hostKey.findChildren<QPushButton*>())
            QCOMPARE(button->isDefault(), button->text() != "Trust this key");
        QCOMPARE(ui::PromptDialog("gpu-login", "Touch your key", "none").findChildren<QPushButton*>().size(),
                 1);
    }
};

const bool kHostsTest = addSuite<HostsTest>(__FILE__);

}  // namespace lens::testing

#include "hosts_test.moc"
