#include "core/analysis/health/health.h"

#include <fmt/format.h>

#include "core/analysis/check.h"
#include "core/analysis/overview.h"
#include "core/formats/json.h"
#include "core/io/folder.h"
#include "core/values/place.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class HealthTest : public QObject {
    Q_OBJECT

    static float zero(int64_t /*index*/) { return 0; }

    static Values times(float factor, const Values& values) {
        return [=](int64_t i) { return factor * values(i); };
    }

    static Values withoutRows(const std::set<int64_t>& rows, int64_t length) {
        return [=](int64_t i) { return rows.contains(i / length) ? 0 : noise(7)(i); };
    }

    static Tensor& add(Checkpoint& model, const std::string& name, const Shape& shape, const Values& weights,
                       const Values& gradient = nullptr) {
        Tensor& tensor = model.tensors[name];
        tensor.states[State::Weights] = sourceOf(shape, weights);
        if (!gradient) return tensor;
        tensor.states[State::ExpAvg] = sourceOf(shape, gradient);
        tensor.states[State::ExpAvgSq] =
            sourceOf(shape, [=](int64_t i) { return gradient(i) * gradient(i); });
        return tensor;
    }

    static std::string namesIn(const Findings& findings) {
        std::string lines;
        for (const Finding& finding : findings) {
            if (finding.severity != Severity::Warning) continue;
            for (const std::string& name : finding.tensors)
                lines += fmt::format("{} {}\n", nameOf(finding.code), name);
        }
        return lines;
    }

    static std::string verdictOn(const Checkpoint& checkpoint) {
        Job job;
        return namesIn(judgeHealth(checkpoint, measureTensors(checkpoint, job)));
    }

private slots:
    void thePlantedFaultsAreNamedByACheck() {
        Job job;
        const Findings findings = check(*opened(testData("runs/sft-faulty")), job);
        QCOMPARE(namesIn(findings), "outlier model.layers.6.mlp.down_proj.weight\n"
                                    "dead-rows model.layers.3.mlp.gate_proj.weight\n"
                                    "dead-rows model.layers.3.mlp.up_proj.weight\n"
                                    "never-updated model.layers.5.self_attn.k_proj.weight\n");
        VERIFY_SAYS(textOf(findings), "60 times larger", "20 rows of 96");
        QCOMPARE(countOf(findings, Severity::Error), 0);
    }

    void normsAreThoseThatTorchComputed() {
        const CheckpointPtr checkpoint = opened(testData("runs/sft-faulty/checkpoint-12"));
        const Json norms = readJsonFile(testData("runs/sft-faulty/truth.json"))["norm"];
        Job job;
        const std::vector<TensorMeasures> measures = measureTensors(*checkpoint, job);
        for (size_t i = 0; i < measures.size(); ++i) {
            const Tensor& tensor = checkpoint->tensors.at(i);
            if (tensor.kind == TensorKind::Frozen || tensor.isAlias()) continue;
            const double expected = norms.at(tensor.name)[2];
            QVERIFY(std::abs(measures[i].statistics.finite.norm() / expected - 1) < 1e-12);
        }
    }

    void healthyRunsAreSilent() {
        std::vector<fs::path> runs{testData("runs/sft-healthy"), testData("saves/moe-frozen-reference")};
        for (const char* folder : {"checkpoints", "architectures"}) {
            for (const std::string& name : listFolder(testData(folder))) {
                if (isFile(testData(folder) / name / "latest")) runs.push_back(testData(folder) / name);
            }
        }
        QVERIFY(runs.size() > 40);
        for (const fs::path& run : runs) QVERIFY2(verdictOn(*opened(run)).empty(), run.c_str());
    }

    void outliersStandApartFromTheirPeers() {
        const auto verdictOnSizes = [](const char* role, const Shape& shape,
                                       const std::vector<float>& sizes) {
            Checkpoint model;
            for (size_t layer = 0; layer < sizes.size(); ++layer) {
                add(model, fmt::format("h.{}.{}", layer, role), shape, times(sizes[layer], noise(layer)));
                for (const char* other : {"q", "v"})
                    add(model, fmt::format("h.{}.{}.weight", layer, other), {16, 16}, noise(layer + 9));
            }
            return verdictOn(model);
        };
        QCOMPARE(verdictOnSizes("fc.weight", {16, 16}, {1, 1, 10, 1, 1}), "outlier h.2.fc.weight\n");
        QCOMPARE(verdictOnSizes("fc.weight", {16, 16}, {1, 40, 60, 1, 1}),
                 "outlier h.2.fc.weight\noutlier h.1.fc.weight\n");
        QCOMPARE(verdictOnSizes("fc.weight", {16, 16}, {1, 1, 1, 0.01F}), "outlier h.3.fc.weight\n");
        QCOMPARE(verdictOnSizes("fc.weight", {16, 16}, {60, 1}), "outlier h.0.fc.weight\n");
        QCOMPARE(verdictOnSizes("fc.weight", {16, 16}, {0.01F, 1}), "outlier h.0.fc.weight\n");
        QCOMPARE(verdictOnSizes("norm.weight", {64}, {1, 1, 20, 1}), "outlier h.2.norm.weight\n");
        QCOMPARE(verdictOnSizes("norm.weight", {64}, {1, 100}), "outlier h.1.norm.weight\n");
        // The healthy ones are not blamed for being few.
        QCOMPARE(verdictOnSizes("fc.weight", {16, 16}, {1, 0.01F, 1, 0.02F}),
                 "outlier h.1.fc.weight\noutlier h.3.fc.weight\n");
        QCOMPARE(verdictOnSizes("fc.weight", {16, 16}, {90, 1, 60}),
                 "outlier h.0.fc.weight\noutlier h.2.fc.weight\n");
        // A role that is small by design, as T5's queries are.
        QCOMPARE(verdictOnSizes("fc.weight", {16, 16}, {0.1F, 1, 0.1F}), "outlier h.1.fc.weight\n");
        QCOMPARE(verdictOnSizes("bn.running_var", {64}, {1, 1, 500}), "");
        // As in real models: norms that grow with depth or start small, and biases of many sizes.
        QCOMPARE(verdictOnSizes("norm.weight", {64}, {0.02F, 1, 1, 1.2F, 1.5F, 3, 7, 16}), "");
        QCOMPARE(verdictOnSizes("k.bias", {64}, {20, 1, 1, 1}), "");
    }

    void tensorsWithoutPeersAreHeldAgainstTheLayers() {
        Checkpoint model;
        for (int block = 0; block < 4; ++block)
            add(model, fmt::format("stages.0.blocks.{}.conv.weight", block), {8, 8, 3},
                times(block == 2 ? 100 : 1, noise(block)));
        add(model, "stages.0.norm.weight", {64}, noise(5));
        add(model, "norm.weight", {64}, times(50, noise(6)));
        add(model, "embed_out.weight", {9, 8}, times(40, noise(7)));
        add(model, "embed_tokens.weight", {9, 8}, times(25, noise(8)));
        const std::string named =
            "outlier stages.0.blocks.2.conv.weight\noutlier norm.weight\noutlier embed_out.weight\n";
        QCOMPARE(verdictOn(model), named);
        model.facts.modelConfigJson = R"({"initializer_range": 0.02})";
        QCOMPARE(verdictOn(model), named + "outlier embed_tokens.weight\n");
    }

    void layersAddedToAFrozenModelMayStartAtZero() {
        Checkpoint model;
        for (int layer = 0; layer < 3; ++layer)
            add(model, fmt::format("h.{}.fc.weight", layer), {8, 8}, noise(layer)).kind = TensorKind::Frozen;
        add(model, "h.3.fc.weight", {8, 8}, times(0.01F, noise(3)));
        add(model, "h.4.fc.weight", {8, 8}, zero);
        QCOMPARE(verdictOn(model), "");
        model.tensors["h.0.fc.weight"].kind = TensorKind::Parameter;
        QCOMPARE(verdictOn(model), "outlier h.3.fc.weight\ndead-rows h.4.fc.weight\n");
    }

    void stackedExpertsAreJudgedOneByOne() {
        constexpr int64_t kExpert = int64_t{70} * 1000;
        const auto withExpert = [](int64_t expert, float factor) {
            return [=](int64_t i) { return (i / kExpert == expert ? factor : 1) * noise(1)(i); };
        };
        Checkpoint model;
        add(model, "h.0.mlp.experts.down_proj", {8, 70, 1000}, withExpert(3, 0.001F), noise(2));
        add(model, "h.1.mlp.experts.down_proj", {8, 70, 1000}, withoutRows({5 * 70 + 2}, 1000),
            withExpert(7, 0));
        Job job;
        const Findings findings = judgeHealth(model, measureTensors(model, job));
        QCOMPARE(findings.size(), 3U);
        VERIFY_SAYS(findings[0].message, "h.0.mlp.experts.down_proj, in expert 3, is", "smaller");
        VERIFY_SAYS(findings[1].message, "row 2 of expert 5");
        QCOMPARE(findings[2].details.at(0), "In h.1.mlp.experts.down_proj: expert 7.");
    }

    void aCheckDoubtsTheHealthOfADamagedFile() {
        const Scratch scratch;
        const auto masters =
            SyntheticRun{.groups = {{{"h.0.w", {100, 8}, withoutRows({5, 6}, 8)}}}}.save(scratch / "tag");
        flipBit(masters[1].file, masters[1].bytes.first);
        Job job;
        const Findings findings = check(*opened(scratch / "tag"), job);
        VERIFY_SAYS(std::ranges::find(findings, Code::DeadRows, &Finding::code)->details.at(0),
                    "a file is damaged");
    }

    void zeroRowsAreCountedAcrossPieces() {
        std::mt19937 random(14);
        for (const int64_t length : {5, 1000, 70'001, 300'007}) {
            const int64_t rows = std::max<int64_t>(6, 600'000 / length);
            // A live row has one value, anywhere in it.
            std::vector<int64_t> liveAt(rows);
            for (int64_t& place : liveAt)
                place = random() % 3 == 0 ? -1 : static_cast<int64_t>(random() % length);
            liveAt[1 + random() % (rows - 1)] = -1;
            Checkpoint model;
            add(model, "w", {rows, length},
                [&](int64_t i) { return liveAt[i / length] == i % length ? 1.0F : -0.0F; });
            Job job({}, {}, 3);
            const ZeroRows found = measureTensors(model, job)[0].zeroRows;
            QCOMPARE(found.count, std::ranges::count(liveAt, -1));
            QCOMPARE(found.first, std::ranges::find(liveAt, -1) - liveAt.begin());
            QCOMPARE(found.atEnd, std::find_if(liveAt.rbegin(), liveAt.rend(), [](int64_t place) {
                                      return place >= 0;
                                  }) - liveAt.rbegin());
        }
    }

    void paddingRowsFreshFactorsAndFrozenTensorsAreNoFaults() {
        Checkpoint model;
        add(model, "model.embed_tokens.weight", {100, 8}, withoutRows({17, 96, 97, 98, 99}, 8));
        add(model, "items.weight", {100, 8}, withoutRows({0}, 8));
        add(model, "h.0.frozen.weight", {8, 8}, withoutRows({2, 3}, 8)).kind = TensorKind::Frozen;
        add(model, "h.0.fc.lora_A.default.weight", {4, 8}, noise(1), zero);
        add(model, "h.0.fc.lora_B.default.weight", {8, 4}, zero, noise(2));
        add(model, "h.1.fc.lora_A.default.weight", {4, 8}, noise(3), zero);
        add(model, "h.1.fc.lora_B.default.weight", {8, 4}, withoutRows({1}, 4), noise(4));
        add(model, "h.0.attn.k_proj.bias", {8}, zero, zero);
        QCOMPARE(verdictOn(model), "");

        add(model, "h.0.up.weight", {8, 8}, withoutRows({0}, 8));
        add(model, "decoder.embed_tokens.weight", {100, 8}, withoutRows({5, 6, 7}, 8));
        add(model, "h.0.mlp.experts.down_proj", {2, 8, 8}, withoutRows({11}, 8));
        QCOMPARE(verdictOn(model), "dead-rows h.0.up.weight\ndead-rows "
                                   "decoder.embed_tokens.weight\ndead-rows h.0.mlp.experts.down_proj\n");
    }

    void oneGradientAnywhereMeansUpdated() {
        Checkpoint model;
        add(model, "usual", {8}, noise(1), noise(2));
        add(model, "sparse", {5'000'000}, zero, planted(zero, 4'999'999, 1e-30F));
        add(model, "stuck", {100'000}, noise(3), zero);
        QCOMPARE(verdictOn(model), "never-updated stuck\n");
        model.facts.step = 10;
        model.facts.clientStateJson = R"({"skipped_steps": 8})";
        QCOMPARE(verdictOn(model), "");
    }

    void samplesNeverClaimWhatOnlyTheWholeCanShow() {
        Job job;
        const CheckpointPtr checkpoint = opened(testData("runs/sft-faulty"));
        QCOMPARE(namesIn(judgeHealth(*checkpoint, sampleTensors(*checkpoint, job))),
                 "outlier model.layers.6.mlp.down_proj.weight\n");
    }

    void aFaultInEveryLayerStaysAFewFindings() {
        Checkpoint model;
        for (int layer = 0; layer < 30; ++layer)
            add(model, fmt::format("h.{}.fc.weight", layer), {8, 8}, withoutRows({3}, 8));
        Job job;
        const Findings findings = judgeHealth(model, measureTensors(model, job));
        QCOMPARE(findings.size(), 9U);
        QCOMPARE(findings.back().tensors.size(), 22U);
    }

    void namesGivePlaces() {
        const auto placeOf = [](const char* name) {
            const Place place = Place::of(name);
            return fmt::format("{}|{}|{}|{}", place.stack, place.layer, place.expert, place.role);
        };
        QCOMPARE(placeOf("model.layers.3.mlp.experts.15.up.weight"),
                 "model.layers|3|15|mlp.experts.*.up.weight");
        QCOMPARE(placeOf("block.1.experts.expert_3.wi"), "block|1|3|experts.*.wi");
        QCOMPARE(placeOf("2.net.0.weight"), "|2|-1|net.0.weight");
        QCOMPARE(placeOf("gains.7"), "gains|7|-1|");
        QCOMPARE(placeOf("h.99999999999.w"), "|-1|-1|h.99999999999.w");
    }
};

const bool kHealthTest = addSuite<HealthTest>(__FILE__);

}  // namespace lens::testing

#include "health_test.moc"
