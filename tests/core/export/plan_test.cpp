#include "core/export/fingerprint.h"
#include "core/io/folder.h"
#include "core/model/nodes.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// The seams of the planner: transforms, formats and packages.
class PlanTest : public QObject {
    Q_OBJECT

    static Transform splittingRowsAt(int64_t row) {
        const auto apply = [row](const StateDict& items, Findings&) {
            StateDict halves;
            for (const Item& item : items) {
                const int64_t rows = item.source->shape()[0];
                halves.push_back({item.name + ".upper", slice(item.source, 0, {0, row}), item.origin});
                halves.push_back(
                    {item.name + ".lower", slice(item.source, 0, {row, rows - row}), item.origin});
            }
            return halves;
        };
        return {fmt::format("split at row {}", row), apply};
    }

    static ExportPlan planWith(const Transform& transform, const fs::path& input,
                               const ExportOptions& options) {
        const CheckpointPtr checkpoint = opened(input);
        Draft draft = draftOf(*checkpoint, State::Weights);
        draft.apply(transform);
        return planFiles({checkpoint}, options, std::move(draft));
    }

private slots:
    void oneTensorMayBecomeSeveral() {
        const Scratch scratch;
        saveWeights(scratch / "in.bin", {{"qkv", {5, 3}, noise(1)}});
        Job job;
        runExport(planWith(splittingRowsAt(2), scratch / "in.bin",
                           {.destination = scratch / "out", .verify = true}),
                  job);
        const auto lower = [](int64_t i) { return noise(1)(6 + i); };
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "out"),
                                     {{"qkv.upper", {2, 3}, noise(1)}, {"qkv.lower", {3, 3}, lower}}));
    }

    void aTransformsDescriptionIsInTheFingerprint() {
        const Scratch scratch;
        saveWeights(scratch / "in.bin", {{"a", {4}, noise(1)}});
        const auto fingerprintWith = [&](const std::string& description) {
            const Transform transform{description, [](StateDict items, Findings&) { return items; }};
            return fingerprintOf(
                planWith(transform, scratch / "in.bin", {.destination = scratch / "out", .resume = true}));
        };
        QCOMPARE(fingerprintWith("scale by 2"), fingerprintWith("scale by 2"));
        QVERIFY(fingerprintWith("scale by 2") != fingerprintWith("scale by 3"));
    }

    void anUnknownFormatIsRefused() {
        const Scratch scratch;
        VERIFY_SAYS(
            exportError(realCheckpoint("z3-bf16-w3"), {.destination = scratch / "out", .format = "gguf"}),
            "'gguf'", "safetensors, bin");
    }

    void eachFormatReplacesEachOtherWhole() {
        const Scratch scratch;
        const fs::path run = realCheckpoint("z3-bf16-w3");
        for (const OutputFormat& earlier : outputFormats()) {
            for (const OutputFormat& later : outputFormats()) {
                if (earlier.modelStem.empty() || later.modelStem.empty()) continue;  // no folder of weights
                ExportOptions options{.destination = scratch / "out", .overwrite = true};
                options.format = earlier.info.name;
                options.maxShardBytes = 2000;
                exportNow(run, options);
                options.format = later.info.name;
                options.maxShardBytes = kNoShardLimit;
                exportNow(run, options);
                QCOMPARE(listFolder(scratch / "out").size(), 2U);  // with the receipt
                QVERIFY(formatOfFileName(listFolder(scratch / "out")[0]) == &later);
            }
        }
    }
};

const bool kPlanTest = addSuite<PlanTest>(__FILE__);

}  // namespace lens::testing

#include "plan_test.moc"
