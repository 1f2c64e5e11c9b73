#include "core/export/plan.h"
#include "core/formats/json.h"
#include "core/io/folder.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Against what PEFT itself saved and merged.
class LoraTest : public QObject {
    Q_OBJECT

    static constexpr double kSummationOrder = 2e-7;

    static fs::path variant(const std::string& name = QTest::currentDataTag()) {
        return testData("lora") / name;
    }

    static void addVariants(bool withDora) {
        QTest::addColumn<int>("unused");
        for (const std::string& name : listFolder(testData("lora"))) {
            if (withDora || name != "dora") QTest::newRow(name.c_str()) << 0;
        }
    }

    /// Which trained an adapter on "fc", and these.
    static void saveRun(const fs::path& folder, Parameters trained) {
        trained.push_back({"base_model.model.fc.lora_A.default.weight", {1, 2}, noise(1)});
        trained.push_back({"base_model.model.fc.lora_B.default.weight", {2, 1}, noise(2)});
        SyntheticRun{.stage = 2, .groups = {trained}}.save(folder / "tag");
        writeFile(folder / "adapter_config.json", R"({"r": 1, "lora_alpha": 2})");
    }

private slots:
    void mergesAsPeftDoes_data() { addVariants(false); }
    void mergesAsPeftDoes() {
        const Scratch scratch;
        exportNow(variant() / "live.bin", {.destination = scratch / "out", .lora = LoraMode::Merge});
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", variant() / "truth-merged.safetensors", DType::F32,
                                     kSummationOrder));
    }

    void extractsWhatPeftSaves_data() { addVariants(true); }
    void extractsWhatPeftSaves() {
        const Scratch scratch;
        exportNow(variant() / "live.bin", {.destination = scratch / "out", .lora = LoraMode::Adapter});
        VERIFY_NO_FAULT(
            faultAgainst(scratch / "out/adapter_model.safetensors", variant() / "truth-adapter.safetensors"));
        QVERIFY(readJsonFile(scratch / "out/adapter_config.json") ==
                readJsonFile(variant() / "adapter_config.json"));
    }

    void realRunsMergeWithAndWithoutTheirBase() {
        const Scratch scratch;
        const fs::path whole = realCheckpoint("llama-z3-bf16-w2-lora");
        exportNow(whole, {.destination = scratch / "a", .lora = LoraMode::Merge});
        VERIFY_NO_FAULT(
            faultAgainst(scratch / "a", whole / "truth-merged.safetensors", DType::F32, kSummationOrder));

        const fs::path bare = realCheckpoint("llama-z2-bf16-w2-lora-no-base");
        VERIFY_SAYS(exportError(bare, {.destination = scratch / "b", .lora = LoraMode::Merge}), "q_proj",
                    "--base");
        exportNow(bare, {.destination = scratch / "b", .lora = LoraMode::Merge, .base = bare / "base-model"});
        VERIFY_NO_FAULT(
            faultAgainst(scratch / "b", bare / "truth-merged.safetensors", DType::F32, kSummationOrder));

        exportNow(bare, {.destination = scratch / "adapter", .lora = LoraMode::Adapter});
        exportNow(scratch / "adapter",
                  {.destination = scratch / "c", .lora = LoraMode::Merge, .base = bare / "base-model"});
        QVERIFY(snapshotOf(scratch / "c").at("model.safetensors") ==
                snapshotOf(scratch / "b").at("model.safetensors"));
    }

    void piecesThatEndMidRowMergeAlike() {
        const Scratch scratch;
        const auto whole = [](int64_t i) { return static_cast<float>(i % 7); };
        saveWeights(scratch / "in/live.bin", {{"fc.base_layer.weight", {601, 997}, whole},
                                              {"fc.lora_A.default.weight", {1, 997}, whole},
                                              {"fc.lora_B.default.weight", {601, 1}, whole},
                                              {"table.base_layer.weight", {601, 997}, whole},
                                              {"table.lora_embedding_A.default", {1, 601}, whole},
                                              {"table.lora_embedding_B.default", {997, 1}, whole}});
        writeFile(scratch / "in/adapter_config.json", R"({"r": 1, "lora_alpha": 2})");
        exportNow(scratch / "in/live.bin", {.destination = scratch / "out", .lora = LoraMode::Merge});
        const auto merged = [&](int64_t i) { return whole(i) + 2 * whole(i / 997) * whole(i % 997); };
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "out"), {{"fc.weight", {601, 997}, merged},
                                                                {"table.weight", {601, 997}, merged}}));
    }

    void adaptingOneEndOfATieUntiesIt() {
        const Scratch scratch;
        saveWeights(scratch / "in/adapter_model.bin",
                    {{"base_model.model.lm_head.lora_A.weight", {1, 32}, noise(1)},
                     {"base_model.model.lm_head.lora_B.weight", {96, 1}, noise(2)}});
        writeFile(scratch / "in/adapter_config.json", R"({"r": 1, "lora_alpha": 2})");
        const fs::path base = realCheckpoint("llama-z2-bf16-w2-lora-no-base/base-model");
        exportNow(
            scratch / "in",
            {.destination = scratch / "out", .modelFolder = true, .lora = LoraMode::Merge, .base = base});
        const CheckpointPtr merged = opened(scratch / "out");
        const std::vector<double> embedding =
            valuesOf(opened(base)->tensors.find("model.embed_tokens.weight")->weights());
        QVERIFY(valuesOf(merged->tensors.find("model.embed_tokens.weight")->weights()) == embedding);
        QVERIFY(valuesOf(merged->tensors.find("lm_head.weight")->weights()) != embedding);
        QVERIFY(readJsonFile(scratch / "out/config.json")["tie_word_embeddings"] == false);
    }

    void aFrozenHeadStaysTiedToTheBasesEmbedding() {
        const Scratch scratch;
        SyntheticRun{.stage = 2,
                     .groups = {{{"fc.lora_A.default.weight", {1, 2}, noise(1)},
                                 {"fc.lora_B.default.weight", {2, 1}, noise(2)}}},
                     .frozen = {{"lm_head.weight", {5, 2}, noise(3)}}}
            .save(scratch / "run/tag");
        writeFile(scratch / "run/adapter_config.json", R"({"r": 1, "lora_alpha": 2})");
        saveWeights(scratch / "base.bin",
                    {{"wte.weight", {5, 2}, noise(3)}, {"fc.weight", {2, 2}, noise(4)}});
        exportNow(
            scratch / "run",
            {.destination = scratch / "out.bin", .lora = LoraMode::Merge, .base = scratch / "base.bin"});
        QCOMPARE(opened(scratch / "out.bin")->tensors.find("lm_head.weight")->owner, "wte.weight");
    }

    void otherTrainedModulesGoBesideTheAdapter() {
        const Scratch scratch;
        const Parameters projector{{"base_model.model.projector.weight", {2, 3}, noise(3)},
                                   {"v_head.bias", {1}, noise(4)}};
        saveRun(scratch / "run", projector);
        saveWeights(scratch / "base.bin", {{"fc.weight", {2, 2}, noise(5)}});
        const ExportOptions extract{
            .destination = scratch / "out", .lora = LoraMode::Adapter, .overwrite = true};
        Job job;
        VERIFY_SAYS(textOf(planExport(opened(scratch / "run"), extract, job).findings), "projector",
                    "non_lora_trainables.bin");
        exportNow(scratch / "run", extract);
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "out/non_lora_trainables.bin"), projector));
        QCOMPARE(opened(scratch / "out/adapter_model.safetensors")->tensors.size(), 2U);

        for (const std::string source : {"run", "out"}) {
            const fs::path merged = scratch / (source + ".bin");
            exportNow(scratch / source,
                      {.destination = merged, .lora = LoraMode::Merge, .base = scratch / "base.bin"});
            QVERIFY(valuesOf(opened(merged)->tensors.find("projector.weight")->weights()) ==
                    valuesOf(*sourceOf({2, 3}, noise(3))));
        }

        saveRun(scratch / "bare", {});
        exportNow(scratch / "bare", extract);
        QVERIFY(!nameExists(scratch / "out/non_lora_trainables.bin"));
    }

    void thePrintedLineLoadsOnlyWhatPeftsModelTakes() {
        const Scratch scratch;
        saveRun(scratch / "run", {{"v_head.bias", {1}, noise(4)}});
        Job job;
        const ExportPlan plan = planExport(opened(scratch / "run"),
                                           {.destination = scratch / "out", .lora = LoraMode::Adapter}, job);
        QVERIFY(plan.loadingCode.find("load_state_dict") == std::string::npos);
        VERIFY_SAYS(textOf(plan.findings), "Load v_head.bias into the module around");
    }

    void aDiffusersModelTakesOtherModulesWithoutPeftsNames() {
        const Scratch scratch;
        const Parameters trained{{"conv_in.bias", {2}, noise(3)}};
        saveRun(scratch / "run", {{"base_model.model.conv_in.modules_to_save.default.bias", {2}, noise(3)}});
        fs::create_directory(scratch / "unet");
        writeFile(scratch / "unet/config.json", R"({"_class_name": "UNet2DModel"})");
        exportNow(scratch / "run",
                  {.destination = scratch / "out", .lora = LoraMode::Adapter, .base = scratch / "unet"});
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "out/non_lora_trainables.bin"), trained));
    }

    void anAdapterTellsOfTheFrozenEmbeddingThatItLeavesOut() {
        for (const std::string name : {"embed_tokens.weight", "lm_head.weight"}) {
            const Scratch scratch;
            SyntheticRun{.stage = 2,
                         .groups = {{{"fc.lora_A.default.weight", {1, 2}, noise(1)},
                                     {"fc.lora_B.default.weight", {2, 1}, noise(2)}}},
                         .frozen = {{name, {5, 2}, noise(3)}}}
                .save(scratch / "run/tag");
            const ExportOptions extract{
                .destination = scratch / "out", .lora = LoraMode::Adapter, .loraAlpha = 2};
            Job job;
            VERIFY_SAYS(textOf(planExport(opened(scratch / "run"), extract, job).findings), "frozen " + name,
                        "added tokens");
        }
    }

    void trainedBiasesShowInADerivedConfig() {
        for (const auto& [bias, mode] :
             {std::pair{"fc.base_layer.bias", "lora_only"}, {"norm.bias", "all"}}) {
            const Scratch scratch;
            saveRun(scratch / "run", {{std::string("base_model.model.") + bias, {2}, noise(3)}});
            fs::remove(scratch / "run/adapter_config.json");
            exportNow(scratch / "run",
                      {.destination = scratch / "out", .lora = LoraMode::Adapter, .loraAlpha = 2});
            QVERIFY(readJsonFile(scratch / "out/adapter_config.json")["bias"] == mode);
            QCOMPARE(opened(scratch / "out/adapter_model.safetensors")->tensors.size(), 3U);
        }
    }

    void anAlphaMustBePositiveAndTheConfigs() {
        const Scratch scratch;
        saveRun(scratch / "run", {});
        ExportOptions options{.destination = scratch / "out", .lora = LoraMode::Adapter};
        for (const double alpha : {0.0, -2.0, double{NAN}, double{INFINITY}}) {
            options.loraAlpha = alpha;
            VERIFY_SAYS(exportError(scratch / "run", options), "above zero");
        }
        options.loraAlpha = 3;
        VERIFY_SAYS(exportError(scratch / "run", options), "adapter_config.json", "alpha is 2, not 3");
    }

    void aSquareWeightOfUnclearOrientationIsRefused() {
        const Scratch scratch;
        saveRun(scratch / "run", {});
        saveWeights(scratch / "base.bin", {{"fc.weight", {2, 2}, noise(1)},
                                           {"fc.bias", {2}, noise(2)},
                                           {"linear.weight", {3, 2}, noise(3)},
                                           {"linear.bias", {3}, noise(4)},
                                           {"conv.weight", {2, 3}, noise(5)},
                                           {"conv.bias", {3}, noise(6)}});
        VERIFY_SAYS(exportError(scratch / "run", {.destination = scratch / "out",
                                                  .lora = LoraMode::Merge,
                                                  .base = scratch / "base.bin"}),
                    "fc.weight is square", "--lora adapter");
    }

    void anUnknownVariantIsSentToNeitherMode() {
        const Scratch scratch;
        saveRun(scratch / "run", {{"base_model.model.fc.lora_E.default", {1}, noise(3)}});
        for (const LoraMode mode : {LoraMode::Merge, LoraMode::Adapter}) {
            const auto refusal = refusalOf(
                [&] { exportNow(scratch / "run", {.destination = scratch / "out", .lora = mode}); });
            QVERIFY(refusal && refusal->remedies == std::vector{Remedy::LeaveLoraAlone});
        }
    }

    void refusalsSayWhatToSupply() {
        const Scratch scratch;
        ExportOptions merge{.destination = scratch / "out", .lora = LoraMode::Merge};
        VERIFY_SAYS(exportError(variant("dora") / "live.bin", merge), "DoRA", "--lora adapter");
        VERIFY_SAYS(exportError(realCheckpoint("z2-bf16-w3"), merge), "no LoRA tensors");
        VERIFY_SAYS(exportError(realCheckpoint("llama-z3-bf16-w2-lora"),
                                {.destination = scratch / "out", .modelFolder = true}),
                    "--lora merge");

        const fs::path run = scratch.copyOf("llama-z2-bf16-w2-lora-no-base");
        merge.base = scratch / "base.bin";
        saveWeights(merge.base, {{"other.weight", {2}, noise(1)}});
        VERIFY_SAYS(exportError(run, merge), "has no model.layers.0.self_attn.q_proj.weight");
        saveWeights(merge.base, {{"model.layers.0.self_attn.q_proj.weight", {4, 4}, noise(1)}});
        VERIFY_SAYS(exportError(run, merge), "32 × 32", "4 × 4");
        Py::dict({{"model.layers.0.self_attn.q_proj.weight", Py::tensor({32, 32}, noise(1), DType::I8)}})
            .save(merge.base);
        VERIFY_SAYS(exportError(run, merge), "quantized");
        writeFile(run / "adapter_config.json", R"({"r": 16, "lora_alpha": 8})");
        VERIFY_SAYS(exportError(run, merge), "rank 16", "rank 4");
        fs::remove(run / "adapter_config.json");
        VERIFY_SAYS(exportError(run, merge), "no adapter_config.json");
    }
};

const bool kLoraTest = addSuite<LoraTest>(__FILE__);

}  // namespace lens::testing

#include "lora_test.moc"
