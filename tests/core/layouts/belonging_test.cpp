#include "core/io/folder.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class BelongingTest : public QObject {
    Q_OBJECT

    static void replace(const fs::path& file, const fs::path& with) {
        fs::copy_file(with, file, fs::copy_options::overwrite_existing);
    }

    static void replaceShards(const fs::path& tag, const fs::path& from) {
        for (const std::string& name : listFolder(from)) {
            if (name.ends_with("optim_states.pt")) replace(tag / name, from / name);
        }
    }

    /// The names of the files that errors are about.
    static std::string blamedIn(const fs::path& path) {
        std::string names;
        const CheckpointPtr checkpoint = opened(path);
        for (const Finding& finding : checkpoint->findings) {
            if (finding.severity == Severity::Error) names += finding.file.filename().string();
        }
        return names;
    }

    /// Two stages of two layers each, whose optimizer keeps `state` for each of its parameters.
    static void savePipeline(const fs::path& tag, const std::string& state, const Shape& stateShape) {
        for (int stage = 0; stage < 2; ++stage) {
            Py::Dict states;
            for (int member = 0; member < 4; ++member) {
                const Py kept = Py::tensor(stateShape, noise(100 + 4 * stage + member));
                if (!state.empty()) states.emplace_back(member, Py::dict({{state, kept}}));
            }
            const Py groups = Py::list({Py::dict({{"params", Py::list({0, 1, 2, 3})}})});
            Py::dict({{"module", Py()},
                      {"optimizer", Py::dict({{"state", Py::dict(states)}, {"param_groups", groups}})},
                      {"dp_world_size", 1},
                      {"mp_world_size", 2}})
                .save(tag / fmt::format("mp_rank_0{}_model_states.pt", stage));
        }
        for (int layer = 0; layer < 4; ++layer) {
            saveWeights(tag / fmt::format("layer_0{}-model_states.pt", layer),
                        {{"up", {3, 3}, noise(layer)}, {"down", {3, 3}, noise(10 + layer)}});
        }
    }

private slots:
    void aRankOfAnotherRunIsTheOneBlamed_data() {
        QTest::addColumn<QString>("own");
        QTest::addColumn<QString>("other");
        QTest::newRow("stage") << "v0.15-z2-fp16-w2"
                               << "z1-fp32-w2";
        QTest::newRow("release") << "v0.15-z3-bf16-w2"
                                 << "v0.10-z3-bf16-w2";
        QTest::newRow("settings") << "z2-bf16-w3"
                                  << "z2-bf16-w3-elastic";
        QTest::newRow("optimizer") << "z2-bf16-w3"
                                   << "z1-bf16-w3-fp32-accum";
        QTest::newRow("dtype") << "z2-bf16-w2-offload"
                               << "z2-bf16-w2-bf16-master";
    }
    void aRankOfAnotherRunIsTheOneBlamed() {
        QFETCH(QString, own);
        QFETCH(QString, other);
        const fs::path from = realCheckpoint(other.toStdString()) / "global_step2";
        for (const std::string& name : listFolder(realCheckpoint(own.toStdString()) / "global_step2")) {
            if (!name.ends_with("optim_states.pt")) continue;
            const Scratch scratch;
            const fs::path tag = scratch.copyOf(own.toStdString()) / "global_step2";
            replace(tag / name, from / name);
            QCOMPARE(blamedIn(tag), name);
            VERIFY_SAYS(exportError(tag, {scratch / "out"}), name, "another run");
        }
    }

    void aFileOfAnotherStepIsTheOneBlamedAndCanBeAllowed() {
        for (const char* name : {"bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt", kRank1}) {
            const Scratch scratch;
            const fs::path run = scratch.copyOf("trainer-qwen2-z3-w2");
            replace(run / "checkpoint-4/global_step4" / name, run / "checkpoint-2/global_step2" / name);
            QCOMPARE(blamedIn(run), name);
            VERIFY_SAYS(exportError(run, {scratch / "out"}), name, "step 2", "step 4", "--allow-damage");
            exportNow(run, {.destination = scratch / "out", .allowDamage = true});
        }
    }

    void allShardsOfAnotherStepAreRefusedOnASecondWitness() {
        const Scratch scratch;
        const fs::path scheduled = scratch.copyOf("z3-bf16-w3", "scheduled");
        replaceShards(scheduled / "global_step2", scheduled / "global_step1");
        fs::remove_all(scheduled / "global_step1");
        VERIFY_SAYS(exportError(scheduled, {scratch / "out"}), "optim_states.pt", "learning rates");

        const fs::path run = scratch.copyOf("trainer-qwen2-z3-w2", "run");
        replaceShards(run / "checkpoint-4/global_step4", run / "checkpoint-2/global_step2");
        VERIFY_SAYS(exportError(run, {scratch / "out"}), "optim_states.pt",
                    "global_step2 holds the very same");

        fs::remove_all(run / "checkpoint-2");  // as if it had been resumed there without its optimizer
        VERIFY_SAYS(textOf(opened(run)->findings), "warning other-step", "step 2", "step 4");
        exportNow(run, {scratch / "out"});
    }

    void skippedStepsAndOtherTagsAreNoFault() {
        const Scratch scratch;
        SyntheticRun{.groups = {{{"a", {5}, noise(1)}}},
                     .clientState = {{"global_steps", 4}, {"skipped_steps", 3}}}
            .save(scratch / "global_step9");
        QCOMPARE(textOf(opened(scratch / "global_step9")->findings), "");
        SyntheticRun{.groups = {{{"a", {5}, noise(1)}}}, .hasMoments = false}.save(scratch / "sgd");
        QCOMPARE(textOf(opened(scratch / "sgd")->findings), "");
    }

    void frozenWeightsOfAnotherStepAreRefused() {
        const Scratch scratch;
        SyntheticRun run{.ranks = 3, .groups = {{{"a", {5}, noise(1)}}}, .frozen = {{"base", {9}, noise(2)}}};
        run.save(scratch / "tag");
        run.clientState = {{"global_steps", 7}};
        run.save(scratch / "later");
        const std::string name = "zero_pp_rank_2_mp_rank_00_model_states.pt";
        replace(scratch / "tag" / name, scratch / "later" / name);
        QCOMPARE(blamedIn(scratch / "tag"), name);
        VERIFY_SAYS(exportError(scratch / "tag", {scratch / "out"}), name, "step 7", "base");
    }

    void aMissingLayerIsFoundUnderAnyOptimizer_data() {
        QTest::addColumn<Shape>("stateShape");
        QTest::newRow("momentum_buffer") << Shape{3, 3};
        QTest::newRow("exp_avg_sq_row") << Shape{3};
    }
    void aMissingLayerIsFoundUnderAnyOptimizer() {
        QFETCH(Shape, stateShape);
        const Scratch scratch;
        savePipeline(scratch / "tag", QTest::currentDataTag(), stateShape);
        QCOMPARE(textOf(opened(scratch / "tag")->findings), "");
        fs::remove(scratch / "tag/layer_02-model_states.pt");
        VERIFY_SAYS(exportError(scratch / "tag", {scratch / "out"}), "2 tensors", "layer_02-model_states.pt");
    }

    void withoutAnyStateOnlyATieCanExcuseAMissingLayer() {
        const Scratch scratch;
        savePipeline(scratch / "tag", "", {});
        QCOMPARE(textOf(opened(scratch / "tag")->findings), "");
        fs::remove(scratch / "tag/layer_03-model_states.pt");
        VERIFY_SAYS(textOf(opened(scratch / "tag")->findings), "warning missing-layer", "layer_03", "tied");
        savePipeline(scratch / "tag", "", {});
        fs::remove(scratch / "tag/layer_02-model_states.pt");
        VERIFY_SAYS(exportError(scratch / "tag", {scratch / "out"}), "layer_02-model_states.pt");
    }

    void oneRanksFileIsNoModelUnderAnyName_data() {
        QTest::addColumn<QString>("share");
        QTest::newRow("llama-z1-bf16-w4-tp2/global_step2/mp_rank_00_model_states.pt") << "one of 2";
        QTest::newRow("pipe-z0-fp32-w2-pp2/global_step2/layer_01-model_states.pt") << "layer 1";
        QTest::newRow("moe-z2-bf16-w4-ep2/global_step2/mp_rank_00_model_states.pt") << "without its experts";
        QTest::newRow("moe-z2-bf16-w4-ep2/global_step2/layer_0_expert_1_mp_rank_00_model_states.pt")
            << "one expert";
        QTest::newRow("z3-fp32-w1/global_step2/zero_pp_rank_0_mp_rank_00_model_states.pt") << "ZeRO-3";
        QTest::newRow(
            "z2-bf16-w2-legacy-container/global_step2/bf16_zero_pp_rank_0_mp_rank_00_optim_states.pt")
            << "optimizer";
    }
    void oneRanksFileIsNoModelUnderAnyName() {
        QFETCH(QString, share);
        const Scratch scratch;
        replace(scratch / "pytorch_model.bin", realCheckpoint(QTest::currentDataTag()));
        VERIFY_SAYS(textOf(opened(scratch / "pytorch_model.bin")->findings), "error one-slice");
        VERIFY_SAYS(exportError(scratch / "pytorch_model.bin", {scratch / "out"}), "not a model",
                    share.toStdString());
    }

    void aWholeModelFileOpensUnderAnyName() {
        const Scratch scratch;
        replace(scratch / "best.pt", realCheckpoint("z2-bf16-w3/global_step2/mp_rank_00_model_states.pt"));
        exportNow(scratch / "best.pt", {scratch / "out"});
        QVERIFY(opened(scratch / "out")->tensors.find("module.embed.weight") != nullptr);
    }

    void oneShardIsNoModel() {
        const Scratch scratch;
        const fs::path out = scratch / "out";
        exportNow(realCheckpoint("z3-bf16-w3"), {.destination = out, .maxShardBytes = 4000});
        const fs::path shard = out / listFolder(out)[0];
        for (const fs::path& copy :
             {scratch / shard.filename(), out / (shard.stem().string() + " (1).safetensors"),
              out / "model-00001-of-00077.safetensors", out / "model.safetensors"}) {
            replace(copy, shard);
            VERIFY_SAYS(textOf(opened(copy)->findings), "error lone-shard");
            VERIFY_SAYS(exportError(copy, {scratch / "again"}), copy.native(), "shard", "--allow-damage");
        }
        replace(scratch / "model-00001-of-00001.safetensors", shard);
        QCOMPARE(textOf(opened(scratch / "model-00001-of-00001.safetensors")->findings), "");
    }

    void anIndexMustNameAllItsShards() {
        const Scratch scratch;
        saveWeights(scratch / "in/pytorch_model-00001-of-00002.bin", {{"a", {2}, noise(1)}});
        saveWeights(scratch / "in/pytorch_model-00002-of-00002.bin", {{"b", {2}, noise(2)}});
        writeFile(scratch / "in/pytorch_model.bin.index.json",
                  R"({"weight_map": {"a": "pytorch_model-00001-of-00002.bin"}})");
        VERIFY_SAYS(exportError(scratch / "in", {scratch / "out"}), "1 of 2 shards", "00002-of-00002");
    }

    void onePlaceholderIsOneTooMany() {
        const Scratch scratch;
        const auto findingsWith = [&](Parameters more) {
            more.push_back({"up.weight", {2, 2}, noise(1)});
            more.push_back({"down.weight", {2, 2}, noise(2)});
            fs::remove(scratch / "model.bin");
            saveWeights(scratch / "model.bin", more);
            return textOf(opened(scratch / "model.bin")->findings);
        };
        VERIFY_SAYS(findingsWith({{"embed.weight", {0}, {}}}), "error placeholders", "[embed.weight]");
        VERIFY_SAYS(exportError(scratch / "model.bin", {scratch / "out"}), "embed.weight");
        VERIFY_SAYS(findingsWith({{"experts.gate_up_proj", {0}, {}}}), "error placeholders");
        VERIFY_SAYS(findingsWith({{"mixer.A_log", {0}, {}}}), "warning placeholders", "A_log");
        QCOMPARE(findingsWith({{"fc.weight", {0, 4}, {}}, {"fc.bias", {0}, {}}, {"dummy_param", {0}, {}}}),
                 "");

        SyntheticRun{.stage = 2, .groups = {{{"a", {5}, noise(1)}}}, .frozen = {{"teacher.weight", {0}, {}}}}
            .save(scratch / "tag");
        VERIFY_SAYS(exportError(scratch / "tag", {scratch / "out"}), "placeholders", "teacher.weight");
    }
};

const bool kBelongingTest = addSuite<BelongingTest>(__FILE__);

}  // namespace lens::testing

#include "belonging_test.moc"
