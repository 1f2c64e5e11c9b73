#include <sys/wait.h>
#include <unistd.h>

#include "core/export/destination.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "tests/support/faults.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Breaks a small export at each of its system calls in turn, and holds it to its promises each time.
class TransactionTest : public QObject {
    Q_OBJECT

    fs::path input() const { return *scratch_ / "run/global_step1"; }
    fs::path parent() const { return *scratch_ / "parent"; }
    fs::path folder() const { return parent() / "out"; }

    void restore() const {
        fs::remove_all(parent());
        for (const auto& [name, content] : before_) {
            if (!content.empty()) writeFile(folder() / name, content);  // the rest are folders
        }
    }

    /// Returns whether the export succeeded.
    bool runWith(const FaultInjector::Hook& hook, std::stop_token stop = {}) const {
        Job job(std::move(stop), {}, 1);
        const FaultInjector injector(hook);
        try {
            runExport(plan_, job);
            return true;
        } catch (const Error&) {
            return false;
        } catch (const Cancelled&) {
            return false;
        }
    }

    Snapshot visible() const {
        Snapshot files = snapshotOf(folder());
        std::erase_if(files, [](const auto& file) { return file.first.starts_with(".shardlens"); });
        return files;
    }

    /// What transformers would read: the first entry file that exists, and all that goes with it.
    static Snapshot loadable(const Snapshot& files) {
        if (files.contains("global_step1_universal/zero/optimizer_state.pt")) {  // even by its tag alone
            Snapshot loaded = files;
            std::erase_if(loaded, [](const auto& file) { return !file.first.starts_with("global_step"); });
            return loaded;
        }
        for (const std::string_view entry : kEntryFiles) {
            if (!files.contains(std::string(entry))) continue;
            Snapshot loaded = files;
            std::erase_if(loaded, [&](const auto& file) {
                return file.first != "config.json" && indexOfShard(file.first).value_or(file.first) != entry;
            });
            return loaded;
        }
        return {};
    }

    /// After a kill, or a disk that went away: never a mix, and the next run puts things right.
    std::string faultAfterCrash() const {
        const Snapshot loaded = loadable(visible());
        if (!loaded.empty() && loaded != loadable(before_) && loaded != loadable(after_))
            return "a mix is loadable";
        ExportOptions refusedOrFresh = plan_.options;
        refusedOrFresh.overwrite = false;
        errorOf([&] { exportNow(input(), refusedOrFresh, 1); });
        const Snapshot recovered = snapshotOf(folder());
        return recovered == after_ || (recovered == before_ && !before_.empty())
                   ? ""
                   : "the next run did not recover";
    }

    static void addScenarios() {
        QTest::addColumn<int>("unused");
        for (const char* scenario :
             {"new folder", "over an export", "over an export with no receipt", "single file", "universal"})
            QTest::newRow(scenario) << 0;
    }

    std::unique_ptr<Scratch> scratch_;
    ExportPlan plan_;
    Snapshot before_;
    Snapshot after_;
    std::vector<std::string> calls_;

private slots:
    void init() {
        const std::string scenario =
            QTest::currentDataTag() != nullptr ? QTest::currentDataTag() : "over an export";
        scratch_ = std::make_unique<Scratch>();
        SyntheticRun run{.groups = {{{"a", {20'000}, noise(1)}, {"b", {30}, noise(2)}}}, .hasMoments = false};
        if (scenario == "universal") run = {.groups = {{{"earlier", {30}, noise(3)}}}};
        run.save(input());
        writeFile(input() / "../config.json", "{}");
        writeFile(input() / "../additional_chat_templates/tools.jinja", "text");
        ExportOptions options{.destination = folder(),
                              .maxShardBytes = 1000,
                              .modelFolder = true,
                              .verify = true,
                              .overwrite = true};
        if (scenario == "single file")
            options = {.destination = folder() / "pytorch_model.bin", .overwrite = true};
        if (scenario == "universal") {
            options = {.destination = folder(), .format = "universal", .overwrite = true};
            exportNow(input(), options);
            SyntheticRun{.groups = {{{"b", {30}, noise(2)}}}}.save(input());
        } else if (scenario != "new folder") {
            ExportOptions earlier = options;
            earlier.dtype = DType::F16;
            exportNow(input(), earlier);
            writeFile(folder() / "notes.txt", "the user's own");
            if (scenario == "over an export with no receipt") {
                fs::remove(folder() / kReceiptFile);
                writeFile(folder() / "pytorch_model.bin", "an even older export, which the index hides");
            }
        }
        before_ = snapshotOf(folder());

        Job job;
        plan_ = planExport(opened(input()), options, job);
        QVERIFY(runWith([](const std::string&) { return 0; }));  // the first run also locates the storages
        after_ = snapshotOf(folder());
        restore();
        calls_.clear();
        runWith([this](const std::string& call) {
            calls_.push_back(call);
            return 0;
        });
        QVERIFY(calls_.size() > 50 && after_ != before_);
    }

    void aFailureLeavesTheDestinationAsItWas_data() { addScenarios(); }
    void aFailureLeavesTheDestinationAsItWas() {
        for (size_t failing = 0; failing < calls_.size(); ++failing) {
            restore();
            const bool succeeded = runWith([&, count = size_t{0}](const std::string&) mutable {
                return count++ == failing ? ENOSPC : 0;
            });
            const std::string where = fmt::format("call {}, {}", failing, calls_[failing]);
            QVERIFY2(succeeded ? visible() == after_
                               : snapshotOf(folder()) == before_ && fs::exists(parent()) == !before_.empty(),
                     where.c_str());
            const bool mustFail = calls_[failing] == "pwrite" || calls_[failing] == "fsync" ||
                                  calls_[failing] == "rename" || calls_[failing] == "preadv";
            QVERIFY2(!succeeded || !mustFail || failing + 30 > calls_.size(), where.c_str());
        }
    }

    void aCancelLeavesTheDestinationAsItWas_data() { addScenarios(); }
    void aCancelLeavesTheDestinationAsItWas() {
        for (size_t cancelling = 0; cancelling < calls_.size(); ++cancelling) {
            restore();
            std::stop_source stop;
            size_t count = 0;
            const bool succeeded = runWith(
                [&](const std::string&) {
                    if (count++ == cancelling) stop.request_stop();
                    return 0;
                },
                stop.get_token());
            QVERIFY2(snapshotOf(folder()) == (succeeded ? after_ : before_), calls_[cancelling].c_str());
            QVERIFY(succeeded || fs::exists(parent()) == !before_.empty());
            QVERIFY(!succeeded || calls_[cancelling] != "preadv" || cancelling > calls_.size() / 2);
        }
    }

    void aKillNeverLeavesAMix_data() { addScenarios(); }
    void aKillNeverLeavesAMix() {
        for (size_t killing = 0; killing < calls_.size(); ++killing) {
            restore();
            const pid_t child = fork();
            if (child == 0) {
                runWith([&, count = size_t{0}](const std::string&) mutable {
                    return count++ == killing ? kill(getpid(), SIGKILL) : 0;
                });
                _exit(0);
            }
            int status = 0;
            waitpid(child, &status, 0);
            QVERIFY(WIFSIGNALED(status));
            VERIFY_NO_FAULT(faultAfterCrash());
        }
    }

    void aDiskThatGoesAwayNeverLeavesAMix() {
        for (size_t failing = 0; failing < calls_.size(); ++failing) {
            restore();
            runWith(
                [&, count = size_t{0}](const std::string&) mutable { return count++ >= failing ? EIO : 0; });
            VERIFY_NO_FAULT(faultAfterCrash());
        }
    }

    void dataIsFlushedBeforeItIsPublished() {
        bool isDirty = false;
        int renames = 0;
        for (const std::string& call : calls_) {
            isDirty = call == "pwrite" || (isDirty && call != "fsync");
            if (call == "rename" && ++renames > 1) QVERIFY(!isDirty);  // the first only records the plan
        }
        const auto lastRename = std::find(calls_.rbegin(), calls_.rend(), "rename");
        QVERIFY(std::find(calls_.rbegin(), lastRename, "fsync") != lastRename);
    }

    void anInputThatChangesMidwayFailsTheExport_data() {
        QTest::addColumn<int>("unused");
        for (const char* change : {"deleted", "rewritten"}) QTest::newRow(change) << 0;
    }
    void anInputThatChangesMidwayFailsTheExport() {
        restore();
        const std::string content = readWholeFile(input() / kRank1);
        QVERIFY(!runWith([&, done = false](const std::string& call) mutable {
            if (call != "sync_file_range" || std::exchange(done, true)) return 0;
            QTest::qSleep(20);  // past the file system's clock tick
            if (QTest::currentDataTag() == std::string("deleted")) {
                fs::remove(input() / kRank1);
            } else {
                writeFile(input() / kRank1, content);
            }
            return 0;
        }));
        QVERIFY(snapshotOf(folder()) == before_);
    }

    void verifyCatchesAWriteThatWentWrong() {
        restore();
        QVERIFY(!runWith([&](const std::string& call) {
            const fs::path work = folder() / ".shardlens-staging/work";
            if (call == "fsync" && !listFolder(work).empty()) flipBit(work / listFolder(work)[0], 100);
            return 0;
        }));
        QVERIFY(snapshotOf(folder()) == before_);
    }

    void twoExportsCannotInterleave() {
        restore();
        std::string refusal;
        QVERIFY(runWith([&](const std::string& call) {
            if (call == "sync_file_range")
                refusal = errorOf([&] {
                    exportNow(input(), {.destination = folder(), .format = "bin", .overwrite = true}, 1);
                });
            return 0;
        }));
        VERIFY_SAYS(refusal, "Another export is writing");
        QVERIFY(snapshotOf(folder()) == after_);
    }

    /// A second export runs through at each system call of the first. It has a lock file of its own, as if
    /// locks were local to its node.
    void exportsThatDoNotSeeEachOtherLoseNothing() {
        const ExportOptions other{
            .destination = folder(), .dtype = DType::BF16, .modelFolder = true, .overwrite = true};
        restore();
        exportNow(input(), other, 1);
        const Snapshot others = visible();
        for (size_t moment = 0; moment < calls_.size(); ++moment) {
            restore();
            bool hasOtherSucceeded = false;
            const bool hasSucceeded = runWith([&, count = size_t{0}](const std::string& /*call*/) mutable {
                if (count++ != moment) return 0;
                fs::remove(folder() / ".shardlens-staging/lock");
                hasOtherSucceeded = !refusalOf([&] { exportNow(input(), other, 1); });
                return 0;
            });
            const Snapshot left = visible();
            const bool isOfASuccess =
                (left == after_ && hasSucceeded) || (left == others && hasOtherSucceeded);
            QVERIFY2(isOfASuccess, fmt::format("at call {}, {}", moment, calls_[moment]).c_str());
        }
    }

    void freeSpaceIsCheckedFirst_data() {
        QTest::addColumn<int>("unused");
        QTest::newRow("new folder") << 0;  // which has no receipt to read
    }
    void freeSpaceIsCheckedFirst() {
        QVERIFY(std::ranges::find(calls_, "statvfs") < std::ranges::find(calls_, "preadv"));
        VERIFY_SAYS(errorOf([&] { requireFreeSpace(folder() / "not/yet", int64_t{1} << 62); }), "needs",
                    "only");
    }
};

const bool kTransactionTest = addSuite<TransactionTest>(__FILE__);

}  // namespace lens::testing

#include "transaction_test.moc"
