#include <cmath>

#include "core/analysis/picture.h"
#include "core/analysis/shard_map.h"
#include "core/analysis/sheets.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/model/derived.h"
#include "core/values/statistics.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class ViewsTest : public QObject {
    Q_OBJECT

    Job job_;

    static Moments momentsIn(const Region& region, const MatrixShape& matrix) {
        Moments moments;
        const Values values = noise(4);
        for (int64_t row = region.rows.first; row < region.rows.end(); ++row) {
            for (int64_t index = row * matrix.columns + region.columns.first;
                 index < std::min(row * matrix.columns + region.columns.end(), matrix.count); ++index)
                moments.merge({.count = 1, .mean = values(index)});
        }
        return moments;
    }

    void saveValues(const Source& source, int64_t sheet, const fs::path& file) {
        replaceFile(file, [&](const Append& append) { writeValues(source, sheet, file, append, job_); });
    }

private slots:
    void cellsPoolTheirElementsInEachWay() {
        for (const Shape& shape : {Shape{103, 57}, Shape{3, 70'001}, Shape{5000}}) {
            const SourcePtr source = sourceOf(shape, noise(4));
            const MatrixShape matrix = MatrixShape::of(shape);
            const Picture mean = pictureOf(*source, {matrix.whole(), 10, 7, false, Pooling::Mean}, job_);
            const Picture rms = pictureOf(*source, {matrix.whole(), 10, 7}, job_);
            QVERIFY(rms.pooling == Pooling::RootMeanSquare);
            for (int64_t cell = 0; cell < std::ssize(rms.values); ++cell) {
                const Moments expected =
                    momentsIn(rms.elementsOf({cell / rms.columns, cell % rms.columns}), matrix);
                QVERIFY(std::abs(mean.values[cell] - expected.mean) < 1e-12);
                QVERIFY(std::abs(rms.values[cell] - expected.rootMeanSquare()) < 1e-12);
            }
            const auto [rows, columns] = rms.elementsOf({2, 3});
            QCOMPARE(mean.rowProfile[2], momentsIn({rows, matrix.whole().columns}, matrix).rootMeanSquare());
            QCOMPARE(mean.columnProfile[3],
                     momentsIn({matrix.whole().rows, columns}, matrix).rootMeanSquare());
        }
    }

    void theScaleIsCentredOnlyWhenZeroIsFarAway() {
        const PictureRequest all{MatrixShape::of({1000}).whole()};
        QCOMPARE(pictureOf(*sourceOf({1000}, noise(1)), all, job_).centre, 0);
        const Picture norm =
            pictureOf(*sourceOf({1000}, [](int64_t i) { return 1 + noise(1)(i); }), all, job_);
        QVERIFY(std::abs(norm.centre - 1) < 0.01 && norm.magnitudes[0] < 0.2);

        // Pooled noise keeps to the middle of the colours.
        const Picture pooled =
            pictureOf(*sourceOf({900, 900}, noise(1)), {{{0, 900}, {0, 900}}, 20, 20}, job_);
        QVERIFY(std::ranges::max(pooled.values) - pooled.centre < pooled.magnitudes[0] / 2);
    }

    void cellsAreWrittenWithTheDigitsThatTheyHave() {
        const SourcePtr source = sourceOf({2, 2, 3}, [](int64_t i) { return static_cast<float>(i) / 10; });
        QVERIFY(textsOfCells(*source, {1, {{1, 5}, {1, 5}}}) == std::vector<std::string>({"1", "1.1"}));
        const Scratch scratch;
        saveValues(*source, 0, scratch / "a.csv");
        QCOMPARE(readWholeFile(scratch / "a.csv"), "0,0.1,0.2\n0.3,0.4,0.5\n");

        VERIFY_SAYS(errorOf([&] { saveValues(*source, 2, scratch / "a.csv"); }), "no slice 2");
        VERIFY_SAYS(errorOf([&] { saveValues(*source, 0, scratch / "model.safetensors"); }), ".npy or .csv");
        QVERIFY(listFolder(scratch / "") == std::vector<std::string>{"a.csv"} &&
                fs::file_size(scratch / "a.csv") > 0);
    }

    void anNpyFileIsWhatNumpySaves() {
        const Scratch scratch;
        const SourcePtr source = sourceOf({2, 3}, [](int64_t i) { return static_cast<float>(i) - 1.5F; });
        for (const auto& [dtype, saved] :
             {std::pair(DType::F16, "half.npy"), std::pair(DType::BF16, "float.npy")}) {
            saveValues(*castTo(source, dtype), 0, scratch / "a.npy");
            QCOMPARE(readWholeFile(scratch / "a.npy"), readWholeFile(testData("numpy") / saved));
        }
    }

    void theBarsHoldEveryWeightOnceAndZerosPadding() {
        const CheckpointPtr checkpoint = opened(realCheckpoint("z3-bf16-w3"));
        int64_t weights = 0;
        int64_t padding = 0;
        for (const Tensor& tensor : checkpoint->tensors) {
            if (tensor.isAlias()) continue;
            weights += tensor.weights().count();
            if (tensor.group >= 0) padding += (3 - tensor.weights().count() % 3) % 3;
        }
        const std::vector<ShardBar> bars = mapShards(*checkpoint, {}, job_);
        QCOMPARE(bars.size(), 3U);
        for (const ShardBar& bar : bars) {
            weights -= bar.elements() - bar.padding;
            padding -= bar.padding;
        }
        QVERIFY(weights == 0 && padding == 0);
    }

    void tensorParallelSplitsAreToldApart() {
        const CheckpointPtr checkpoint = opened(realCheckpoint("llama-z1-bf16-w4-tp2"));
        std::map<std::string, std::set<Split>> splits;
        const std::vector<ShardBar> bars = mapShards(*checkpoint, {}, job_);
        for (const ShardBar& bar : bars) {
            for (const ShardBar::Segment& segment : bar.segments)
                splits[checkpoint->tensors.at(segment.firstTensor).name].insert(segment.split);
        }
        QCOMPARE(bars.back().holder, "tensor rank 1, data rank 1");
        QVERIFY(splits["model.layers.0.self_attn.q_proj.weight"] == std::set{Split::Rows});
        QVERIFY(splits["model.layers.0.self_attn.o_proj.weight"] == std::set{Split::Columns});
        QVERIFY(splits["model.norm.weight"].contains(Split::Replica));
    }

    void aJobsBarNeverGoesBack() {
        for (const char* name : {"z3-bf16-w3", "pipe-z1-bf16-w4-pp2"}) {
            const Scratch scratch;
            std::vector<double> fractions;
            Job job({}, [&](const Progress& progress) { fractions.push_back(progress.fraction()); });
            runExport(
                planExport(opened(realCheckpoint(name)),
                           {.destination = scratch / "out", .maxShardBytes = 2000, .verify = true}, job),
                job);
            QVERIFY(std::ranges::is_sorted(fractions) && fractions.front() == 0 && fractions.back() > 0.95 &&
                    fractions.back() <= 1);
        }
    }
};

const bool kViewsTest = addSuite<ViewsTest>(__FILE__);

}  // namespace lens::testing

#include "views_test.moc"
