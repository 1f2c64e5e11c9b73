#include <cmath>

#include "core/analysis/check.h"
#include "core/analysis/diff.h"
#include "core/analysis/picture.h"
#include "core/analysis/shared_weights.h"
#include "core/analysis/statistics.h"
#include "core/formats/json.h"
#include "core/io/text_file.h"
#include "core/model/nodes.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class AnalysisTest : public QObject {
    Q_OBJECT

    Job job_;

private slots:
    void statisticsAgreeWithTorchInFloat64() {
        const CheckpointPtr file = opened(testData("torch/statistics.safetensors"));
        const Json truths = readJsonFile(testData("torch/statistics.json"));
        for (const Tensor& tensor : file->tensors) {
            const Json& truth = truths[tensor.name];
            const Statistics found = statisticsOf(tensor.weights(), job_);
            QCOMPARE(found.census.zeros, truth["zeros"].get<int64_t>());
            QCOMPARE(found.census.nans, truth["nans"].get<int64_t>());
            QCOMPARE(found.census.infinities, truth["infinities"].get<int64_t>());
            const Histogram histogram = histogramOf(tensor.weights(), found, job_);
            QCOMPARE(std::reduce(histogram.bins.begin(), histogram.bins.end()), found.finite.count);
            if (found.finite.count == 0) continue;
            for (const auto& [key, value] :
                 {std::pair("min", found.finite.min), std::pair("max", found.finite.max),
                  std::pair("mean", found.finite.mean), std::pair("deviation", found.finite.deviation()),
                  std::pair("norm", found.finite.norm())}) {
                QVERIFY2(std::abs(value - truth[key].get<double>()) <= 1e-11 * std::abs(value) + 1e-16,
                         (tensor.name + ' ' + key).c_str());
            }
        }
    }

    void poolingKeepsOneOutlierInAnyShape() {
        std::mt19937 random(7);
        for (const Shape& shape :
             std::vector<Shape>{{}, {5}, {100'003}, {700, 300}, {2, 140'000}, {90'000, 1}, {30, 20, 7, 7}}) {
            const auto index = static_cast<int64_t>(random() % elementCount(shape));
            const SourcePtr source = sourceOf(shape, planted(noise(1), index, -9));
            const MatrixShape matrix = MatrixShape::of(shape);
            const Picture picture =
                pictureOf(*source, {matrix.whole(), 40, 50, false, Pooling::Extreme}, job_);
            QCOMPARE(picture.at(*picture.cellAt(index / matrix.columns, index % matrix.columns)), -9);
            QCOMPARE(std::ranges::count(picture.values, -9), 1);
            QCOMPARE(picture.at(*picture.extremeCell), -9);
            const Picture averaged = pictureOf(*source, {matrix.whole(), 40, 50, false, Pooling::Mean}, job_);
            QCOMPARE(picture.at(*averaged.extremeCell), -9);
        }
    }

    void zoomingInGivesSingleElements() {
        const Picture picture =
            pictureOf(*sourceOf({5000, 3000}, noise(2)), {{{4990, 20}, {17, 5}}, 40, 50, true}, job_);
        QVERIFY(!picture.isSampled);
        QCOMPARE(picture.rows, 10);
        QCOMPARE(picture.at({3, 2}), noise(2)(4993 * 3000 + 19));
    }

    void rankBoundariesFollowThePartition() {
        const CheckpointPtr checkpoint = opened(realCheckpoint("llama-z3-bf16-w2"));
        const Source& embedding = checkpoint->tensors.find("model.embed_tokens.weight")->weights();
        const Picture picture =
            pictureOf(embedding, {MatrixShape::of(embedding.shape()).whole()}, job_, checkpoint.get());
        QCOMPARE(picture.rankEdges.size(), 1U);
        QCOMPARE(picture.rankEdges[0].from.row, 48);
        QCOMPARE(picture.holderOf({47, 31}), "rank 0");
        QCOMPARE(picture.holderOf({48, 0}), "rank 1");
    }

    void aDriftIsCountedAndLocated() {
        const SourcePtr first = sourceOf({400, 500}, planted(noise(3), 9, NAN));
        const SourcePtr second = sourceOf({400, 500}, planted(planted(noise(3), 9, NAN), 300 * 500 + 7, 2));
        const auto verdictOn = [&](const SourcePtr& other) {
            return judge(SharedPair::Kind::Tie, *first, *other, job_);
        };
        QCOMPARE(verdictOn(sourceOf({400, 500}, planted(noise(3), 9, NAN))).word, "identical");
        VERIFY_SAYS(verdictOn(second).sentence, "Drifted: 1 of 200,000", "[300, 7]");
        VERIFY_SAYS(verdictOn(sourceOf({500, 400}, noise(3))).sentence, "400 × 500", "500 × 400");
    }

    void twinsAreReportedAndNeverMerged() {
        const CheckpointPtr checkpoint = opened(realCheckpoint("z3-bf16-w2-odd"));
        std::vector<SharedPair> twins = surveyPairs(*checkpoint, job_).pairs;
        std::erase_if(twins, [](const SharedPair& pair) { return pair.kind != SharedPair::Kind::Twins; });
        QCOMPARE(twins.size(), 1U);
        QCOMPARE(twins[0].first.title + ' ' + twins[0].second.title, "twin_a twin_b");
        QVERIFY(!checkpoint->tensors.find("twin_b")->isAlias());
    }

    void twinsAreFoundAmongTensorsThatSampleAlike() {
        const Scratch scratch;
        Parameters alike;
        for (int i = 0; i < 50; ++i)
            alike.push_back(
                {fmt::format("w{}", i), {400}, planted(noise(1), 100, static_cast<float>(i % 49))});
        saveWeights(scratch / "a.bin", alike);
        const std::vector<SharedPair> pairs = surveyPairs(*opened(scratch / "a.bin"), job_).pairs;
        QCOMPARE(pairs.size(), 1U);
        QCOMPARE(pairs[0].first.title + ' ' + pairs[0].second.title, "w0 w49");
    }

    void aConfigThatContradictsTheTieIsAConflict() {
        const Scratch scratch;
        const fs::path root = scratch.copyOf("llama-z3-bf16-w2");
        QVERIFY(!declaredPairs(*opened(root)).at(0).hasConflict);
        writeFile(root / "config.json", R"({"tie_word_embeddings": false})");
        QVERIFY(declaredPairs(*opened(root)).at(0).hasConflict);
    }

    void checkFindsAFlippedBitAndItsTensors() {
        const Scratch scratch;
        const auto shards =
            SyntheticRun{.groups = {{{"hit", {8}, noise(1)}}, {{"spared", {8}, noise(2)}}}}.save(scratch /
                                                                                                 "tag");
        std::string bytes = readWholeFile(shards[2].file);
        bytes[shards[2].bytes.first] ^= 1;
        writeFile(shards[2].file, bytes);
        VERIFY_SAYS(textOf(check(*opened(scratch / "tag"), job_)), "error checksum", kRank1, "[hit]");
        VERIFY_SAYS(exportError(scratch / "tag", {.destination = scratch / "out", .verify = true}), kRank1,
                    "checksum");
    }

    void checkFindsAForeignRankOfTheRightSize() {
        const Scratch scratch;
        SyntheticRun{.stage = 2, .groups = {{{"first", {8}, noise(1)}, {"second", {8}, noise(2)}}}}.save(
            scratch / "tag");
        SyntheticRun{.stage = 2, .groups = {{{"first", {8}, noise(3)}, {"second", {8}, noise(4)}}}}.save(
            scratch / "other");
        fs::rename(scratch / "other" / kRank1, scratch / "tag" / kRank1);
        VERIFY_SAYS(textOf(check(*opened(scratch / "tag"), job_)), "error master-mismatch", "[second]");
    }

    void checkTellsFailuresFromNotes() {
        const Scratch scratch;
        saveWeights(scratch / "model.bin", {{"broken", {4}, planted(noise(1), 2, INFINITY)},
                                            {"large", {4}, planted(noise(1), 2, 7e4)},
                                            {"zero", {4}, [](int64_t) { return 0.0F; }},
                                            {"embed_tokens.weight", {3, 4}, noise(2)},
                                            {"lm_head.weight", {3, 4}, planted(noise(2), 6, 1)}});
        writeFile(scratch / "config.json", R"({"tie_word_embeddings": true})");
        const Findings findings = check(*opened(scratch / "model.bin"), job_);
        VERIFY_SAYS(textOf(findings), "error non-finite", "[broken]", "note beyond-fp16", "[large]",
                    "note all-zero", "[zero]", "error drifted-tie", "[1, 2]");
        QCOMPARE(countOf(findings, Severity::Error), 2);
    }

    void diffTellsEachKindOfDifference() {
        const Scratch scratch;
        const auto threeFour = [](int64_t i) { return 3.0F + static_cast<float>(i); };
        saveWeights(scratch / "a.bin", {{"same", {2}, noise(1)},
                                        {"moved", {2}, threeFour},
                                        {"shape", {2}, noise(1)},
                                        {"a", {2}, noise(1)}});
        saveWeights(scratch / "b.bin", {{"same", {2}, noise(1)},
                                        {"moved", {2}, planted(threeFour, 1, 5)},
                                        {"shape", {3}, noise(1)},
                                        {"b", {2}, noise(1)}});
        const Diff result = diff(*opened(scratch / "a.bin"), *opened(scratch / "b.bin"), job_);
        QCOMPARE(result.summary(),
                 "4 of 5 tensors differ: 1 changed, 1 only in A, 1 only in B, 1 other shape.");
        QCOMPARE(result.tensors[1].comparison.largest, 1.0);
        QCOMPARE(result.tensors[1].comparison.relative, 0.2);
    }

    void diffSeesThroughDTypesAndDroppedHeads() {
        const Scratch scratch;
        const fs::path llama = realCheckpoint("llama-z3-bf16-w2");
        exportNow(llama, {.destination = scratch / "narrow", .dtype = DType::BF16, .modelFolder = true});
        exportNow(scratch / "narrow", {.destination = scratch / "widened", .modelFolder = true});
        QCOMPARE(diff(*opened(scratch / "narrow"), *opened(scratch / "widened"), job_).differing(), 0);
        QCOMPARE(diff(*opened(llama), *opened(scratch / "narrow"), job_).summary(),
                 "21 of 21 tensors differ: 21 rounded.");
    }
};

const bool kAnalysisTest = addSuite<AnalysisTest>(__FILE__);

}  // namespace lens::testing

#include "analysis_test.moc"
