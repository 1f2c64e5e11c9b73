#include <cmath>

#include "core/analysis/comparison.h"
#include "core/analysis/rounding.h"
#include "core/export/preview.h"
#include "core/model/fp8_weights.h"
#include "core/model/value_reader.h"
#include "core/numeric/fp8.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Codes and scales are held against torch in tests/acceptance/test_fp8.py.
class Fp8Test : public QObject {
    Q_OBJECT

    static constexpr const char* kQuery = "model.layers.0.self_attn.q_proj.weight";

    static ExportOptions inFp8(const fs::path& destination, Precision precision = kFp8) {
        ExportOptions options{.destination = destination, .modelFolder = true};
        options.setPrecision(precision);
        return options;
    }

    /// The least that passes for a Llama.
    static fs::path saveLlama(const Scratch& scratch, Parameters layer, const std::string& moreConfig = "") {
        layer.push_back({"model.embed_tokens.weight", {8, 128}, noise(1)});
        layer.push_back({"model.norm.weight", {128}, noise(2)});
        layer.push_back({"lm_head.weight", {8, 128}, noise(3)});
        saveWeights(scratch / "in/pytorch_model.bin", layer);
        writeFile(scratch / "in/config.json",
                  R"({"architectures": ["LlamaForCausalLM"], "model_type": "llama")" + moreConfig + "}");
        return scratch / "in";
    }

private slots:
    void theCodesAreThoseOfTheFormat() {
        const std::vector<float> values{448, 17, 19, 0x1p-10F, 0x1.8p-10F, -0.0F, 465, -1e30F};
        std::vector<uint8_t> codes(values.size());
        encodeFp8(values, 1, reinterpret_cast<std::byte*>(codes.data()));
        QCOMPARE(codes, (std::vector<uint8_t>{0x7e, 0x58, 0x5a, 0, 0x01, 0x80, 0x7e, 0xfe}));
    }

    void aScaleIsNeverZero() {
        QCOMPARE(fp8ScaleFor(0, DType::F32), 1.0F);
        QCOMPARE(fp8ScaleFor(0x1p-130F, DType::BF16), 1.0F);
        QCOMPARE(fp8ScaleFor(896, DType::BF16), 2.0F);
    }

    void anyRangeIsAPartOfTheWhole() {
        std::mt19937 random(1);
        const SourcePtr matrix = sourceOf({300, 1300}, noise(4));
        for (const Scaling scaling : {Scaling::PerChannel, Scaling::PerBlock}) {
            for (const auto part : {&Fp8Weight::codes, &Fp8Weight::scales, &Fp8Weight::values}) {
                const std::vector<double> whole = valuesOf(*(Fp8Quantizer(scaling).quantize(matrix).*part));
                for (int trial = 0; trial < 10; ++trial) {
                    const size_t first = random() % whole.size();
                    const size_t count = 1 + random() % (whole.size() - first);
                    const SourcePtr afresh = Fp8Quantizer(scaling).quantize(matrix).*part;
                    ValueReader reader;
                    const Range range{static_cast<int64_t>(first), static_cast<int64_t>(count)};
                    QVERIFY(std::ranges::equal(reader.values<double>(*afresh, range),
                                               std::span(whole).subspan(first, count)));
                }
            }
        }
    }

    void nanAndInfAreRefusedAndLeaveNothing() {
        for (const float value : {NAN, -INFINITY}) {
            for (const Precision precision : {kFp8, kFp8Block}) {
                const Scratch scratch;
                const fs::path in =
                    saveLlama(scratch, {{kQuery, {256, 128}, planted(noise(5), 20'000, value)}});
                VERIFY_SAYS(exportError(in, inFp8(scratch / "out", precision)), kQuery, "NaN or Inf");
                QVERIFY(!fs::exists(scratch / "out"));
            }
        }
    }

    void aShortBlockIsRefused() {
        const Scratch scratch;
        const fs::path in = saveLlama(scratch, {{kQuery, {200, 128}, noise(5)}});
        VERIFY_SAYS(exportError(in, inFp8(scratch / "out", kFp8Block)), kQuery, "200 × 128",
                    "multiples of 128");
    }

    void unknownLayersAreRefused() {
        const Scratch scratch;
        const fs::path in = saveLlama(scratch, {{kQuery, {128, 128}, noise(5)},
                                                {"model.layers.0.adapter.weight", {128, 128}, noise(6)}});
        VERIFY_SAYS(exportError(in, inFp8(scratch / "out")), "model.layers.0.adapter.weight",
                    "no weight that");
        writeFile(in / "config.json", R"({"architectures": ["NovelForCausalLM"], "model_type": "novel"})");
        VERIFY_SAYS(exportError(in, inFp8(scratch / "out")),
                    "does not know which layers of NovelForCausalLM");
    }

    void aConfigThatSpeaksOfQuantizationIsRefused() {
        const Scratch scratch;
        const fs::path in = saveLlama(scratch, {{kQuery, {128, 128}, noise(5)}},
                                      R"(, "quantization_config": {"quant_method": "fp_quant"})");
        VERIFY_SAYS(exportError(in, inFp8(scratch / "out")), "config.json has a quantization_config");
    }

    void itsScalesNeverFillTheGapsOfARun() {
        const Scratch scratch;
        exportNow(saveLlama(scratch, {{kQuery, {128, 128}, noise(5)}}), inFp8(scratch / "base"));
        SyntheticRun{.stage = 2,
                     .groups = {{{kQuery, {128, 128}, noise(6)}}},
                     .clientState = {{"frozen_param_shapes", Py()}}}
            .save(scratch / "run/tag");
        ExportOptions filled{.destination = scratch / "out", .modelFolder = true, .base = scratch / "base"};
        VERIFY_SAYS(exportError(scratch / "run", filled), kQuery, "Supply the unquantized model");
        filled.base = scratch / "in";
        exportNow(scratch / "run", filled);
        QCOMPARE(opened(scratch / "out")->tensors.size(), 4);
    }

    void optionsThatNoServerReadsAreRefused() {
        const Scratch scratch;
        const auto refusal = [&](const std::function<void(ExportOptions&)>& change) {
            ExportOptions options = inFp8(scratch / "out");
            change(options);
            return exportError(realCheckpoint("llama-z3-bf16-w2"), options);
        };
        VERIFY_SAYS(refusal([](ExportOptions& options) { options.modelFolder = false; }), "--model-folder");
        VERIFY_SAYS(refusal([](ExportOptions& options) { options.format = "bin"; }), "only from safetensors");
        VERIFY_SAYS(refusal([](ExportOptions& options) { options.naming = Naming::Live; }),
                    "published names");
        VERIFY_SAYS(refusal([](ExportOptions& options) { options.lora = LoraMode::Adapter; }),
                    "not for an adapter");
    }

    void thePreviewHasTheSizeOfEachPrecisionThatCanBeHad() {
        const Scratch scratch;
        Job job;
        const CheckpointPtr checkpoint = opened(saveLlama(scratch, {{kQuery, {4000, 128}, noise(5)}}));
        const auto previewIn = [&](Precision precision) {
            return previewOf(planExport(checkpoint, inFp8(scratch / "out", precision), job));
        };
        for (const Precision planned : {Precision{DType::F32}, kFp8}) {
            const std::map<Precision, int64_t> sizes = previewIn(planned).bytesAs;
            QCOMPARE(sizes.size(), kPrecisions.size() - 1);
            for (const auto& [precision, bytes] : sizes)
                QVERIFY(std::abs(bytes - previewIn(precision).contents.totalBytes()) < 2000);
        }
    }

    void scalesAreNotShownAsRenamedWeights() {
        const Scratch scratch;
        Job job;
        const CheckpointPtr checkpoint = opened(saveLlama(scratch, {{kQuery, {256, 128}, noise(5)}}));
        const ExportPreview preview = previewOf(planExport(checkpoint, inFp8(scratch / "out", kFp8), job));
        QCOMPARE(preview.names.at(1).name, std::string(kQuery) + "_scale");
        QCOMPARE(preview.names.at(1).savedName, "");
    }

    void theShownRoundingIsTheExports() {
        const Scratch scratch;
        Job job;
        const fs::path run = realCheckpoint("llama-z2-bf16-w2-compiled");
        exportNow(run, inFp8(scratch / "out"));
        const CheckpointPtr written = opened(scratch / "out");
        const CheckpointPtr checkpoint = opened(run);
        const auto shown = [&](const std::string& name) {
            return valuesOf(*roundedWeightsOf(*checkpoint, "_orig_mod." + name, kFp8));
        };
        QCOMPARE(shown("model.embed_tokens.weight"),
                 valuesOf(*written->sourceOf({"model.embed_tokens.weight"})));

        std::vector<double> products = valuesOf(*written->sourceOf({kQuery}));
        const std::vector<double> scales = valuesOf(*written->sourceOf({std::string(kQuery) + "_scale"}));
        for (size_t i = 0; i < products.size(); ++i)
            products[i] *= scales[i / (products.size() / scales.size())];
        QCOMPARE(shown(kQuery), products);
    }

    void aBellCurveLosesWhatIsKnownOfEachDType() {
        const Scratch scratch;
        Job job;
        const CheckpointPtr checkpoint = opened(saveLlama(scratch, {{kQuery, {256, 128}, noise(5)}}));
        for (const auto effort : {Overview::Effort::Quick, Overview::Effort::Exact}) {
            for (const Precision precision : {kFp8, kFp8Block}) {
                const RoundingErrors errors = measureRounding(*checkpoint, precision, effort, job);
                QVERIFY(std::abs(*errors.tensors[0] - 0.026) < 0.003);
                QVERIFY(std::abs(*errors.tensors[1] - 0.0017) < 0.0003);  // the embedding, in bf16
            }
            QCOMPARE(*measureRounding(*checkpoint, {DType::F32}, effort, job).tensors[0], 0.0);
        }
    }
};

const bool kFp8Test = addSuite<Fp8Test>(__FILE__);

}  // namespace lens::testing

#include "fp8_test.moc"
