#include "core/analysis/check.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// The schemes themselves are tried with torch, in tests/acceptance/test_quantized.py.
class QuantizedTest : public QObject {
    Q_OBJECT

    static Py floats(const Shape& shape = {2, 2}) { return Py::tensor(shape, noise(1)); }
    static Py codes(DType dtype = DType::I8) { return Py::tensor({2, 2}, noise(1), dtype); }

    /// "name:dtype" for each tensor.
    static std::string dtypesIn(const fs::path& path) {
        const CheckpointPtr checkpoint = opened(path);
        std::string text;
        for (const Tensor& tensor : checkpoint->tensors)
            text += fmt::format("{}:{} ", tensor.name, nameOf(tensor.weights().dtype()));
        return text;
    }

    static void saveAdapter(const fs::path& folder, const std::string& layer, Py::Dict more = {}) {
        more.emplace_back(layer + ".lora_A.weight", floats({1, 2}));
        more.emplace_back(layer + ".lora_B.weight", floats({2, 1}));
        Py::dict(more).save(folder / "adapter_model.bin");
        writeFile(folder / "adapter_config.json", R"({"r": 1, "lora_alpha": 2})");
    }

private slots:
    void aRunKeepsItsFrozenCodesAndCastsWhatItTrained() {
        const Scratch scratch;
        SyntheticRun{.stage = 2,
                     .groups = {{{"fc.bias", {2}, noise(1)}, {"logit_scale", {2}, noise(2)}}},
                     .frozen = {{"fc.weight", {4, 1}, noise(3)}, {"fc.weight.absmax", {1}, noise(4)}}}
            .save(scratch / "run/tag");
        exportNow(scratch / "run", {.destination = scratch / "out.bin", .dtype = DType::F16});
        VERIFY_SAYS(dtypesIn(scratch / "out.bin"), "fc.weight:bf16", "fc.weight.absmax:bf16", "fc.bias:fp16",
                    "logit_scale:fp16");
    }

    void ordinaryBuffersAreNoCodes() {
        const Scratch scratch;
        Py::dict({{"attn.bias", codes(DType::U8)},
                  {"attn.relative_position_index", codes(DType::I32)},
                  {"attn.logit_scale", floats()},
                  {"bn.weight", floats({2})},
                  {"bn.num_batches_tracked", codes(DType::I64)}})
            .save(scratch / "a.bin");
        exportNow(scratch / "a.bin", {.destination = scratch / "out.bin", .dtype = DType::F16});
        VERIFY_SAYS(dtypesIn(scratch / "out.bin"), "attn.logit_scale:fp16", "bn.weight:fp16");
    }

    void codesAreNotPartedFromTheirScales() {
        const Scratch scratch;
        Py::dict({{"a.weight", codes()}, {"a.SCB", floats()}, {"b.qweight", codes()}, {"b.scales", floats()}})
            .save(scratch / "a.bin");
        VERIFY_SAYS(
            exportError(scratch / "a.bin", {.destination = scratch / "out", .names = {.exclude = {"*SCB"}}}),
            "a.weight", "a.SCB");
        VERIFY_SAYS(exportError(scratch / "a.bin",
                                {.destination = scratch / "out", .names = {.include = {"*qweight"}}}),
                    "b.qweight", "b.scales");
        exportNow(scratch / "a.bin", {.destination = scratch / "b.bin", .names = {.include = {"b.*"}}});
        QCOMPARE(dtypesIn(scratch / "b.bin"), "b.qweight:int8 b.scales:fp32 ");

        Py::dict({{"a.weight", codes(DType::F8E4M3)}, {"scales.a", floats()}}).save(scratch / "apart.bin");
        VERIFY_SAYS(exportError(scratch / "apart.bin",
                                {.destination = scratch / "out", .names = {.include = {"a.*"}}}),
                    "a.weight", "scales.a");
    }

    void aMergeLeavesQuantizedLayersAlone() {
        const Scratch scratch;
        const ExportOptions merge{.destination = scratch / "out.bin",
                                  .dtype = DType::F16,
                                  .lora = LoraMode::Merge,
                                  .base = scratch / "base.bin"};
        Py::dict({{"plain.weight", floats()}, {"packed.qweight", codes()}, {"packed.scales", floats()}})
            .save(merge.base);

        saveAdapter(scratch / "onto", "packed");
        VERIFY_SAYS(exportError(scratch / "onto", merge), "packed is quantized");
        saveAdapter(scratch / "replacing", "plain", {{"packed.weight", floats()}});
        VERIFY_SAYS(exportError(scratch / "replacing", merge), "packed is quantized");
        saveAdapter(scratch / "larger", "plain", {{"other.weight", codes()}, {"other.SCB", floats()}});
        VERIFY_SAYS(exportError(scratch / "larger", merge), "has no other.weight");

        saveAdapter(scratch / "beside", "plain");
        exportNow(scratch / "beside", merge);
        QCOMPARE(dtypesIn(merge.destination), "plain.weight:fp16 packed.qweight:int8 packed.scales:fp32 ");
    }

    void aCheckReadsScalesButNotPackedBytes() {
        const Scratch scratch;
        const Py notANumber = Py::tensor({2, 1}, planted(noise(1), 0, NAN));
        Py::dict({{"a.weight", notANumber},
                  {"a.weight.absmax", floats()},
                  {"b.weight", codes()},
                  {"b.SCB", notANumber}})
            .save(scratch / "a.bin");
        Job job;
        const Finding worst = check(*opened(scratch / "a.bin"), job).at(0);
        QCOMPARE(worst.code, Code::NonFinite);
        QVERIFY(worst.tensors == std::vector<std::string>{"b.SCB"});
    }
};

const bool kQuantizedTest = addSuite<QuantizedTest>(__FILE__);

}  // namespace lens::testing

#include "quantized_test.moc"
