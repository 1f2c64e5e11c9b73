#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "core/io/folder.h"
#include "core/io/lock_file.h"
#include "core/io/text_file.h"
#include "tests/support/faults.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Resuming, and tasks that share an export.
class ResumeTest : public QObject {
    Q_OBJECT

    static constexpr int kShards = 7;

    fs::path input() const { return *scratch_ / "tag"; }
    ExportOptions options(std::optional<Task> task = {}) const {
        return {.destination = *scratch_ / "out", .maxShardBytes = 400, .resume = !task, .task = task};
    }
    bool isAsOneRunWritesIt() const {
        return snapshotOf(*scratch_ / "out") == snapshotOf(*scratch_ / "whole");
    }

    void failAfterShards(int finished, const ExportOptions& chosen) const {
        Job job({}, {}, 1);
        const ExportPlan plan = planExport(opened(input()), chosen, job);
        const FaultInjector injector([&, files = 0](const std::string& call) mutable {
            // The plan comes first, and then each shard with its record.
            return call == "fallocate" && files++ > 2 * finished ? ENOSPC : 0;
        });
        errorOf([&] { runExport(plan, job); });
    }

    fs::path staging() const { return options().destination / ".shardlens-staging"; }
    fs::path keptShard() const { return staging() / "new" / listFolder(staging() / "new").at(0); }

    void replaceByTwoTasks() const {
        for (const int index : {0, 1}) {
            ExportOptions replacing = options(Task{index, 2});
            replacing.overwrite = true;
            exportNow(input(), replacing);
        }
    }

    /// A new lock file stands for locks that the first export cannot see.
    void finishShardsOnAnotherNode(const ExportPlan& plan) const {
        const pid_t child = fork();
        if (child == 0) {
            fs::remove(staging() / "lock");
            const FaultInjector injector([this](const std::string& /*call*/) {
                if (listFolder(staging() / "new").size() == 2) _exit(0);
                return 0;
            });
            Job job({}, {}, 1);
            errorOf([&] { runExport(plan, job); });
            _exit(1);
        }
        waitpid(child, nullptr, 0);
    }

    std::unique_ptr<Scratch> scratch_;
    std::vector<SyntheticRun::MasterShard> masters_;

private slots:
    void init() {
        scratch_ = std::make_unique<Scratch>();
        Parameters parameters;
        for (int i = 0; i < kShards; ++i) parameters.push_back({std::to_string(i), {100}, noise(i)});
        masters_ = SyntheticRun{.groups = {parameters}}.save(input());
        exportNow(input(), {.destination = *scratch_ / "whole", .maxShardBytes = 400});
    }

    void finishedShardsAreSkipped() {
        failAfterShards(3, options());
        QVERIFY(listFolder(options().destination) == std::vector<std::string>{".shardlens-staging"});
        const ExportResult result = exportNow(input(), options());
        QCOMPARE(result.shardsKept, 3);
        QCOMPARE(result.shardsWritten, kShards - 3);
        QVERIFY(isAsOneRunWritesIt());
    }

    void otherOptionsStartOver() {
        ExportOptions moments = options();
        moments.state = State::ExpAvg;  // the same names, shapes and files
        failAfterShards(3, moments);
        QCOMPARE(exportNow(input(), options()).shardsKept, 0);
        QVERIFY(isAsOneRunWritesIt());
    }

    void otherInputsStartOver() {
        failAfterShards(3, options());
        QTest::qSleep(20);  // past the file system's clock tick
        writeFile(input() / kRank1, readWholeFile(input() / kRank1));
        QCOMPARE(exportNow(input(), options()).shardsKept, 0);
    }

    void aPlainRunClearsWhatWasKept() {
        failAfterShards(3, options());
        ExportOptions plain = options();
        plain.resume = false;
        QCOMPARE(exportNow(input(), plain).shardsKept, 0);
        QVERIFY(isAsOneRunWritesIt());
    }

    void tasksAtOnceGiveTheFilesOfOne() {
        for (const int count : {2, 3, kShards + 3}) {
            fs::remove_all(options().destination);
            std::vector<std::string> errors(count);
            {
                std::vector<std::jthread> tasks(count);
                for (int index = 0; index < count; ++index) {
                    tasks[index] = std::jthread([&, index] {
                        errors[index] = errorOf([&] { exportNow(input(), options(Task{index, count})); });
                    });
                }
            }
            for (const std::string& error : errors) QCOMPARE(error, "nothing was thrown");
            QVERIFY(isAsOneRunWritesIt());
        }
    }

    void afterADeadTaskOnlyItsShardsAreWritten() {
        using enum ExportResult::Outcome;
        QVERIFY(exportNow(input(), options(Task{0, 3})).outcome == LeftToOtherTasks);
        failAfterShards(0, options(Task{1, 3}));
        QVERIFY(exportNow(input(), options(Task{2, 3})).outcome == LeftToOtherTasks);
        QVERIFY(listFolder(options().destination) == std::vector<std::string>{".shardlens-staging"});

        QCOMPARE(exportNow(input(), options(Task{0, 3})).shardsWritten, 0);
        QVERIFY(exportNow(input(), options(Task{1, 3})).outcome == Published);
        QVERIFY(exportNow(input(), options(Task{2, 3})).outcome == AlreadyPublished);
        QVERIFY(isAsOneRunWritesIt());
    }

    void tasksThatDisagreeRefuse() {
        exportNow(input(), options(Task{0, 2}));
        ExportOptions other = options(Task{1, 2});
        other.dtype = DType::BF16;
        VERIFY_SAYS(exportError(input(), other), "other options");
        exportNow(input(), options(Task{1, 2}));
        QVERIFY(isAsOneRunWritesIt());
    }

    void aKeptShardThatWasDamagedIsWrittenAgain() {
        for (const bool verify : {false, true}) {
            fs::remove_all(options().destination);
            failAfterShards(3, options());
            flipBit(keptShard(), 200);
            ExportOptions resumed = options();
            resumed.verify = verify;
            const ExportResult result = exportNow(input(), resumed);
            QCOMPARE(result.shardsKept, 2);
            QCOMPARE(areVerified(result.proofs), verify);
            VERIFY_NO_FAULT(faultAgainst(options().destination, *scratch_ / "whole"));
        }
    }

    /// No task reads all of a storage, so only their records together can show the fault.
    void thePublisherCompletesTheChecksums() {
        flipBit(masters_[1].file, masters_[1].bytes.first);
        QVERIFY(exportNow(input(), options(Task{0, 2})).outcome == ExportResult::Outcome::LeftToOtherTasks);
        VERIFY_SAYS(exportError(input(), options(Task{1, 2})), kRank1, "checksum");
        QVERIFY(snapshotOf(options().destination).empty());
    }

    void shardsOfDamagedInputsAreNotResumedWithoutConsent() {
        flipBit(masters_[1].file, masters_[1].bytes.first);
        ExportOptions anyway = options();
        anyway.allowDamage = true;
        failAfterShards(3, anyway);
        VERIFY_SAYS(exportError(input(), options()), kRank1, "checksum");
    }

    void tasksReplaceAnExportOfInputsThatWereSinceRepaired() {
        flipBit(masters_[1].file, masters_[1].bytes.first + 1000);
        exportNow(input(), {.destination = options().destination, .maxShardBytes = 400, .allowDamage = true});
        flipBit(masters_[1].file, masters_[1].bytes.first + 1000);
        replaceByTwoTasks();
        QVERIFY(isAsOneRunWritesIt());
    }

    /// The receipt fits, and the first task finds its own shards in order.
    void tasksReplaceAnExportOfWhichOneShardDiffers() {
        exportNow(input(), options());
        flipBit(options().destination / "model-00002-of-00007.safetensors", 200);
        replaceByTwoTasks();
        QVERIFY(isAsOneRunWritesIt());
    }

    void aCancelEndsTheWaitForATurn() {
        fs::create_directories(staging());
        LockFile hungExport(staging() / "lock");
        QVERIFY(hungExport.tryLock(1, LockFile::Mode::Exclusive));
        std::stop_source stop;
        Job job(stop.get_token());
        const ExportPlan plan = planExport(opened(input()), options(), job);
        stop.request_stop();
        QVERIFY_THROWS_EXCEPTION(Cancelled, runExport(plan, job));
    }

    /// As with Lustre's localflock. At each file of the first export in turn, a second one of the same names
    /// and sizes finishes its shards, and is killed.
    void whereLocksAreLocalNoExportPublishesAnothersShards() {
        const ExportOptions first{
            .destination = options().destination, .maxShardBytes = 1600, .overwrite = true};
        ExportOptions second = first;
        second.state = State::ExpAvg;
        Job job({}, {}, 1);
        const ExportPlan firstPlan = planExport(opened(input()), first, job);
        const ExportPlan secondPlan = planExport(opened(input()), second, job);
        int refusals = 0;
        for (int meetingAt = 0; meetingAt < 2 * 3; ++meetingAt) {
            fs::remove_all(first.destination);
            const FaultInjector injector([&, files = 0](const std::string& call) mutable {
                if (call == "fallocate" && files++ == meetingAt) finishShardsOnAnotherNode(secondPlan);
                return 0;
            });
            if (const auto refusal = refusalOf([&] { runExport(firstPlan, job); })) {
                ++refusals;
                QVERIFY(!fs::exists(first.destination / "model.safetensors.index.json"));
            } else {
                VERIFY_NO_FAULT(faultAgainst(first.destination, *scratch_ / "whole"));
            }
        }
        QVERIFY(refusals > 0);
    }

    void tasksReplaceAnExportOnlyWithConsent() {
        exportNow(input(),
                  {.destination = options().destination, .maxShardBytes = 400, .state = State::ExpAvg});
        VERIFY_SAYS(exportError(input(), options(Task{0, 2})), "--overwrite");
        replaceByTwoTasks();
        QVERIFY(isAsOneRunWritesIt());
    }
};

const bool kResumeTest = addSuite<ResumeTest>(__FILE__);

}  // namespace lens::testing

#include "resume_test.moc"
