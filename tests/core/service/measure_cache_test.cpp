#include "core/service/local/measure_cache.h"

#include <fmt/format.h>

#include "core/analysis/overview.h"
#include "core/io/folder.h"
#include "core/service/open_checkpoint.h"
#include "tests/support/faults.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class MeasureCacheTest : public QObject {
    Q_OBJECT

    static Overview overviewOf(const fs::path& path, const fs::path& cache, Overview::Effort effort) {
        Job job;
        const auto checkpoint = OpenCheckpoint::open(makeLocalService({.cacheFolder = cache}), path, {}, job);
        return checkpoint->service().overview(checkpoint->id(), effort, job);
    }

private slots:
    void anExactPassIsKeptForTheNextProgram() {
        const Scratch scratch;
        const fs::path run = testData("runs/sft-faulty");
        QVERIFY(!overviewOf(run, scratch / "cache", Overview::Effort::Quick).isExact);
        const Overview exact = overviewOf(run, scratch / "cache", Overview::Effort::Exact);
        const Overview cached = overviewOf(run, scratch / "cache", Overview::Effort::Quick);
        QVERIFY(cached.isExact && cached.findings.size() == 4 && cached.findings == exact.findings);
        for (size_t i = 0; i < exact.tensors.size(); ++i) {
            QVERIFY(cached.tensors[i].statistics.finite.norm() == exact.tensors[i].statistics.finite.norm());
            QVERIFY(cached.tensors[i].updateSize == exact.tensors[i].updateSize);
        }
    }

    void stackedExpertsAreKeptToo() {
        const Scratch scratch;
        saveWeights(scratch / "a.bin", {{"h.0.experts.up", {3, 4, 4}, planted(noise(1), 20, 7)},
                                        {"after", {2}, planted(noise(1), 0, 9)}});
        overviewOf(scratch / "a.bin", scratch / "cache", Overview::Effort::Exact);
        const Overview cached = overviewOf(scratch / "a.bin", scratch / "cache", Overview::Effort::Quick);
        QCOMPARE(cached.tensors[0].experts.at(1).statistics.finite.max, 7);
        QCOMPARE(cached.tensors[1].statistics.finite.max, 9);
    }

    void aCheckLeavesItsMeasuresThere() {
        const Scratch scratch;
        Job job;
        const auto checkpoint = OpenCheckpoint::open(makeLocalService({.cacheFolder = scratch / "cache"}),
                                                     testData("runs/sft-faulty"), {}, job);
        checkpoint->service().check(checkpoint->id(), job);
        const int64_t before = bytesReadSoFar();
        QCOMPARE(
            checkpoint->service().overview(checkpoint->id(), Overview::Effort::Quick, job).findings.size(),
            4U);
        QVERIFY(bytesReadSoFar() - before < 20'000);
    }

    void aRewrittenFileIsReadAgainEvenWithItsOldDate() {
        const Scratch scratch;
        const fs::path file = scratch / "a.bin";
        saveWeights(file, {{"w", {4}, noise(1)}});
        const auto date = fs::last_write_time(file);
        overviewOf(file, scratch / "cache", Overview::Effort::Exact);
        QTest::qSleep(20);  // a tick of the file system's clock
        saveWeights(file, {{"w", {4}, planted(noise(1), 2, 7)}});
        fs::last_write_time(file, date);
        QCOMPARE(
            overviewOf(file, scratch / "cache", Overview::Effort::Exact).tensors[0].statistics.finite.max, 7);
    }

    void otherRulesForJoiningAreAnotherEntry() {
        const Scratch scratch;
        for (const int rank : {0, 1}) {
            SyntheticRun{
                .stage = 1, .groups = {{{"w", {4, 4}, noise(rank)}}}, .modelRank = rank, .modelRanks = 2}
                .save(scratch / "tag");
        }
        for (const char* rule :
             {"parameter_with_row_parallelism_patterns", "parameter_to_average_patterns"}) {
            writeFile(scratch / "rules.json", fmt::format(R"({{"{}": ["w"]}})", rule));
            const CheckpointPtr checkpoint =
                opened(scratch / "tag", {.tensorParallelRules = scratch / "rules.json"});
            const MeasureCache cache(scratch / "cache");
            QVERIFY(!cache.find(*checkpoint));
            Job job;
            cache.keep(*checkpoint, measureTensors(*checkpoint, job));
            QVERIFY(cache.find(*checkpoint));
        }
    }

    void aDamagedOrUnwritableCacheCostsOnlyTime() {
        const Scratch scratch;
        const fs::path run = realCheckpoint("z3-bf16-w3");
        overviewOf(run, scratch / "cache", Overview::Effort::Exact);
        flipBit(scratch / "cache" / listFolder(scratch / "cache").at(0), 30);
        QVERIFY(!overviewOf(run, scratch / "cache", Overview::Effort::Quick).isExact);
        writeFile(scratch / "file", "");
        QVERIFY(overviewOf(run, scratch / "file/cache", Overview::Effort::Exact).isExact);
    }

    void theEntryUsedLongestAgoMakesRoom() {
        const Scratch scratch;
        writeFile(scratch / "cache/another program's", std::string(1000, 'x'));
        const MeasureCache cache(scratch / "cache", 300);  // for two entries of one tensor
        std::vector<CheckpointPtr> files;
        for (const char* name : {"a.bin", "b.bin", "c.bin"}) {
            saveWeights(scratch / name, {{"w", {4}, noise(1)}});
            files.push_back(opened(scratch / name));
            Job job;
            cache.keep(*files.back(), measureTensors(*files.back(), job));
            QTest::qSleep(20);
            QVERIFY(cache.find(*files[0]));
            QTest::qSleep(20);
        }
        QVERIFY(!cache.find(*files[1]) && cache.find(*files[2]));
        QCOMPARE(listFolder(scratch / "cache").size(), 3U);
    }
};

const bool kMeasureCacheTest = addSuite<MeasureCacheTest>(__FILE__);

}  // namespace lens::testing

#include "measure_cache_test.moc"
