#include <unistd.h>

#include <cmath>
#include <mutex>
#include <set>
#include <thread>

#include "core/analysis/comparison.h"
#include "core/analysis/statistics.h"
#include "core/model/derived.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// The scan engine, and the comparison that runs on it.
class ScanTest : public QObject {
    Q_OBJECT

    /// The pieces, in the order in which they were merged.
    struct Trail {
        std::vector<Range> pieces;

        void merge(const Trail& later) { pieces.push_back(later.pieces.at(0)); }
    };

    static Comparison comparedOneByOne(const std::vector<double>& a, const std::vector<double>& b) {
        Comparison expected;
        long double squaredGaps = 0;
        long double squaredFirst = 0;
        for (int64_t i = 0; i < std::ssize(a); ++i) {
            if (std::isfinite(a[i])) squaredFirst += a[i] * a[i];
            if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
            const double gap = std::isfinite(a[i] - b[i]) ? std::abs(a[i] - b[i]) : INFINITY;
            ++expected.differing;
            squaredGaps += gap * gap;
            if (gap <= expected.largest) continue;
            expected.largest = gap;
            expected.position = i;
        }
        if (squaredGaps > 0) expected.relative = static_cast<double>(std::sqrt(squaredGaps / squaredFirst));
        return expected;
    }

private slots:
    void piecesAreMergedInOrderAndCoverEachTensor() {
        const std::vector<SourcePtr> sources{sourceOf({1'500'001}, noise(1)), sourceOf({0}, noise(2)),
                                             sourceOf({}, noise(3)), sourceOf({700, 1000}, noise(4))};
        std::vector<ScanTarget> targets;
        targets.reserve(sources.size());
        for (const SourcePtr& source : sources) targets.push_back({source.get()});

        Job job({}, {}, 5);
        const auto trails = scan<Trail>(targets, job, [](const Piece& piece, WorkerBuffers&) {
            if (piece.first == 0) QTest::qSleep(20);  // so that later pieces finish first
            return Trail{{{piece.first, piece.elements.count}}};
        });
        for (size_t i = 0; i < sources.size(); ++i) {
            int64_t covered = 0;
            for (const Range piece : trails[i].pieces) {
                QCOMPARE(piece.first, covered);
                covered = piece.end();
            }
            QCOMPARE(covered, sources[i]->count());
        }
    }

    void noDigitDependsOnTheThreads() {
        const SourcePtr first = sourceOf({1300, 1013}, noise(1));
        const SourcePtr second = sourceOf({1300, 1013}, noise(2));
        std::set<std::array<double, 3>> figures;
        for (const int threads : {1, 2, 3, 7, 200}) {
            Job job({}, {}, threads);
            const Moments moments = statisticsOf(*first, job).finite;
            figures.insert({compare(*first, *second, job).relative, moments.mean, moments.deviation()});
        }
        QCOMPARE(figures.size(), 1U);
    }

    void aJobKeepsItsThreads() {
        Job job({}, {}, 3);
        std::mutex mutex;
        std::set<pid_t> threads;
        for (int round = 0; round < 50; ++round) {
            job.parallelFor(6, [&](int64_t, int) {
                std::this_thread::yield();
                const std::scoped_lock lock(mutex);
                threads.insert(gettid());
            });
        }
        QVERIFY(threads.size() <= 3);
    }

    void aFailureStopsTheScanAndLeavesTheJobUsable() {
        const SourcePtr endless = sourceOf({int64_t{1} << 40}, [](int64_t i) {
            if (i == 600'000) throw Error(Code::System, "the disk failed");
            return 0.0F;
        });
        Job job({}, {}, 4);
        QCOMPARE(errorOf([&] { statisticsOf(*endless, job); }), "the disk failed");
        QCOMPARE(statisticsOf(*sourceOf({900'000}, noise(1)), job).count, 900'000);
    }

    void comparisonsAgreeWithALoopOverTheElements() {
        std::mt19937 random(11);
        const std::array odd{0.0F, -0.0F, NAN, INFINITY, -INFINITY, 3.0F, -3.0F};
        const std::array dtypes{DType::F32, DType::BF16, DType::F16};
        Job job;
        for (int round = 0; round < 60; ++round) {
            const auto count = static_cast<int64_t>(1 + random() % (round % 10 == 0 ? 600'000 : 9000));
            const auto randomSide = [&] {
                Values values = noise(round);
                for (auto left = random() % 3; left > 0; --left) {
                    values =
                        planted(values, static_cast<int64_t>(random() % count), odd[random() % odd.size()]);
                }
                return castTo(sourceOf({count}, values), dtypes[random() % dtypes.size()]);
            };
            const SourcePtr first = randomSide();
            const SourcePtr second = randomSide();
            const Comparison found = compare(*first, *second, job);
            const Comparison expected = comparedOneByOne(valuesOf(*first), valuesOf(*second));
            QCOMPARE(found.differing, expected.differing);
            QCOMPARE(found.largest, expected.largest);
            QCOMPARE(found.position, expected.position);
            QCOMPARE(found.relative, expected.relative);
        }
    }

    void oneStrayElementIsNoRounding() {
        Job job;
        const SourcePtr wide = sourceOf({600'000}, noise(1));
        QVERIFY(compare(*wide, *castTo(wide, DType::BF16), job).isRounding);
        QVERIFY(compare(*castTo(wide, DType::F16), *wide, job).isRounding);
        const SourcePtr stray = sourceOf({600'000}, planted(noise(1), 599'999, 1));
        QVERIFY(!compare(*wide, *castTo(stray, DType::BF16), job).isRounding);
    }
};

const bool kScanTest = addSuite<ScanTest>(__FILE__);

}  // namespace lens::testing

#include "scan_test.moc"
