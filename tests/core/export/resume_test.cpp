#include <thread>

#include "core/io/folder.h"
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
            return call == "fallocate" && files++ > finished ? ENOSPC : 0;
        });
        errorOf([&] { runExport(plan, job); });
    }

    std::unique_ptr<Scratch> scratch_;

private slots:
    void init() {
        scratch_ = std::make_unique<Scratch>();
        Parameters parameters;
        for (int i = 0; i < kShards; ++i) parameters.push_back({std::to_string(i), {100}, noise(i)});
        SyntheticRun{.groups = {parameters}}.save(input());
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

    void tasksReplaceAnExportOnlyWithConsent() {
        exportNow(input(),
                  {.destination = options().destination, .maxShardBytes = 400, .state = State::ExpAvg});
        VERIFY_SAYS(exportError(input(), options(Task{0, 2})), "--overwrite");
        for (const int index : {0, 1}) {
            ExportOptions replacing = options(Task{index, 2});
            replacing.overwrite = true;
            exportNow(input(), replacing);
        }
        QVERIFY(isAsOneRunWritesIt());
    }
};

const bool kResumeTest = addSuite<ResumeTest>(__FILE__);

}  // namespace lens::testing

#include "resume_test.moc"
