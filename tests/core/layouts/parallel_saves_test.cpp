#include <numeric>

#include "core/base/text.h"
#include "core/formats/json.h"
#include "core/io/folder.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Real saves in which names and rules alone would give a wrong model, against what the live model held.
class ParallelSavesTest : public QObject {
    Q_OBJECT

    static fs::path save(const std::string& name) { return testData("saves") / name; }

    static fs::path copyOfSave(const Scratch& scratch, const std::string& name) {
        fs::copy(save(name), scratch / "copy", fs::copy_options::recursive);
        return scratch / "copy";
    }

    static void exportWith(const fs::path& root, const fs::path& rules, const fs::path& destination) {
        const fs::path run = isFolder(root / "checkpoints") ? root / "checkpoints" : root;
        Job job;
        const ExportOptions options{
            .destination = destination, .format = "bin", .verify = true, .sync = false};
        runExport(planExport(opened(run, {.tensorParallelRules = rules}), options, job), job);
    }

    static Finding refusalWith(const fs::path& root, const Json& rules = nullptr) {
        const Scratch scratch;
        if (!rules.is_null()) writeFile(scratch / "rules.json", formatJson(rules));
        const fs::path file = rules.is_null() ? fs::path() : scratch / "rules.json";
        return refusalOf([&] { exportWith(root, file, scratch / "out"); }).value();
    }

    static Json rulesOf(std::initializer_list<const char*> replicated,
                        std::initializer_list<const char*> rowParallel) {
        return {{"tp_replicated_parameter_patterns", std::vector(replicated)},
                {"parameter_with_row_parallelism_patterns", std::vector(rowParallel)}};
    }

    static Json startingRulesIn(const Finding& refusal) {
        const auto opening = std::ranges::find(refusal.details, "{");
        const auto closing = std::ranges::find(refusal.details, "}");
        return parseConfig(std::accumulate(opening, closing, std::string()) + "}");
    }

    static void swapFiles(const fs::path& a, const fs::path& b) {
        fs::rename(a, a.native() + "~");
        fs::rename(b, a);
        fs::rename(a.native() + "~", b);
    }

private slots:
    void exportsExactly_data() {
        QTest::addColumn<int>("unused");
        for (const char* name :
             {"extra-z3-empty", "megatron-positions-z0-fp16", "megatron-swiglu-tp2-no-rules",
              "moe-frozen-reference", "moe-z0-bf16-w4", "neox-parallel-residual-z0", "tp-llama-z1-two-embeds",
              "v0.7.0-moe-z2-fp16-w2", "v0.14.4-moe-z2-bf16-w4", "v0.17.6-moe-z2-bf16-w2-tied",
              "v0.19.4-tp-llama-z1-embedding", "v0.19.4-tp-neox-z1-view", "v0.19.5-tp-glm-z1-universal",
              "v0.19.5-tp-mpt-z1-w3", "v0.19.5-tp-phi3-z1-uneven", "v0.19.5-tp-qwen2-z1-fused-bias"}) {
            QTest::newRow(name) << 0;
        }
    }
    void exportsExactly() {
        const Scratch scratch;
        const fs::path root = save(QTest::currentDataTag());
        exportWith(root, isFile(root / "rules.json") ? root / "rules.json" : fs::path(), scratch / "out");
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", root / "truth.safetensors"));
    }

    void expertsKeepTheirTiedHead() {
        for (const char* name : {"moe-z0-bf16-w4", "v0.17.6-moe-z2-bf16-w2-tied"}) {
            QCOMPARE(opened(save(name))->tensors.find("head.weight")->owner, "embed.weight");
        }
    }

    void expertsWithNoOptimizerFileAtAllAreRefused() {
        const Scratch scratch;
        const fs::path tag = copyOfSave(scratch, "moe-z0-bf16-w4") / "global_step2";
        fs::remove(tag / "expp_rank_0_mp_rank_00_optim_states.pt");
        fs::remove(tag / "expp_rank_1_mp_rank_00_optim_states.pt");
        VERIFY_SAYS(exportError(tag, {scratch / "out"}), "expp_rank_1_mp_rank_00_optim_states.pt is missing");
    }

    void anOrderThatTheValuesContradictIsRefused() {
        const Scratch scratch;
        const fs::path tag = copyOfSave(scratch, "v0.14.4-moe-z2-bf16-w4") / "global_step2";
        const std::string prefix = "moes.0.deepspeed_moe.experts.deepspeed_experts.1.";
        Py::dict({{prefix + "up.weight", Py::tensor({9, 7}, noise(1), DType::BF16)}})
            .save(tag / "layer_0_expert_1_mp_rank_00_model_states.pt");
        VERIFY_SAYS(errorOf([&] { opened(tag); }), "optim_states.pt", "fit no tensor");
    }

    void extraStateThatIsNoTensorIsNamed() {
        const CheckpointPtr checkpoint = opened(save("extra-z2-dict"));
        VERIFY_SAYS(textOf(checkpoint->findings), "warning extra-state", "[stateful._extra_state]");
        QVERIFY(checkpoint->tensors.find("stateful._extra_state.scale") == nullptr);
    }

    void aFusedWeightOfUnknownOrderIsRefused() {
        QCOMPARE(refusalWith(save("v0.19.5-tp-bigcode-z1")).tensors.at(0),
                 "transformer.h.0.attn.c_attn.weight");

        const Scratch scratch;
        const fs::path root = copyOfSave(scratch, "v0.19.5-tp-phi3-z1-uneven");
        fs::remove(root / "config.json");
        VERIFY_SAYS(refusalWith(root).message, "regrouped", "config.json");
    }

    void theStartingRulesAreRightAsTheyStand() {
        const Scratch scratch;
        const fs::path root = save("v0.17.6-tp-glm-z1-by-names");
        writeFile(scratch / "rules.json", formatJson(startingRulesIn(refusalWith(root))));
        exportWith(root, scratch / "rules.json", scratch / "out");
        VERIFY_NO_FAULT(faultAgainst(scratch / "out", root / "truth.safetensors"));
    }

    /// Its biases are equal on both ranks, and yet must be summed.
    void theStartingRulesLeaveOpenWhatIsNotProved() {
        const fs::path root = save("neox-parallel-residual-z0");
        const Json rules = startingRulesIn(refusalWith(root));
        VERIFY_SAYS(rules["undecided_patterns"].dump(), "dense_4h_to_h\\\\.bias", "word_embeddings");
        QCOMPARE(refusalWith(root, rules).code, Code::BadRules);
    }

    void aWholeHeadIsNotDoubled() {
        const Json rules = rulesOf({".*norm", ".*embed_tokens"}, {".*o_proj", ".*down_proj"});
        const Scratch scratch;
        const fs::path root = copyOfSave(scratch, "v0.17.6-tp-glm-z1-by-names");
        const Finding byConfig = refusalWith(root, rules);
        VERIFY_SAYS(byConfig.message, "96 × 16", "vocabulary of 48");
        QCOMPARE(byConfig.tensors, std::vector<std::string>{"lm_head.weight"});

        fs::remove(root / "config.json");
        VERIFY_SAYS(refusalWith(root, rules).message, "equal values");
    }

    void aWrongAxisIsRefused() {
        const Json rules = rulesOf({".*norm", ".*embed_tokens"}, {});
        for (const fs::path& original :
             {realCheckpoint("llama-z1-bf16-w4-tp2"), save("v0.17.6-tp-glm-z1-by-names")}) {
            const Scratch scratch;
            fs::copy(original, scratch / "copy", fs::copy_options::recursive);
            VERIFY_SAYS(refusalWith(scratch / "copy", rules).message, "config.json gives a hidden size");
            fs::remove(scratch / "copy/config.json");
            VERIFY_SAYS(refusalWith(scratch / "copy", rules).message, "split on dimension 1");
        }
    }

    void whatAutoTpSplitIsNotAddedUp() {
        for (const char* key : {"parameter_to_sum_patterns", "parameter_to_average_patterns"}) {
            Json rules = rulesOf({".*norm", ".*embed_tokens"}, {".*o_proj", ".*down_proj"});
            rules[key] = Json::array({".*q_proj"});
            VERIFY_SAYS(refusalWith(realCheckpoint("llama-z1-bf16-w4-tp2"), rules).message, "AutoTP");
        }
    }

    void aGatedWeightIsNoPlainColumn() {
        const fs::path root = save("megatron-swiglu-tp2-no-rules");
        Json rules = readJsonFile(root / "rules.json");
        rules.erase("parameter_with_2_sub_params_cat_dim_0");
        rules["parameter_with_column_parallelism_patterns"].push_back(".*dense_h_to_4h");
        VERIFY_SAYS(refusalWith(root, rules).message, "several weights in one");
    }

    void aPatternThatMatchesNothingIsRefused() {
        const Finding refusal =
            refusalWith(realCheckpoint("llama-z1-bf16-w4-tp2"),
                        rulesOf({".*norm", ".*layernorm", ".*embed_tokens"}, {"o_proj", ".*down_proj"}));
        QCOMPARE(refusal.code, Code::BadRules);
        VERIFY_SAYS(refusal.message, "matches o_proj from its start");
    }

    void aFaultyRulesFileIsNoDamage() {
        const Scratch scratch;
        writeFile(scratch / "cut.json", "{");
        writeFile(scratch / "list.json", "[]");
        writeFile(scratch / "regex.json", R"({"tp_replicated_parameter_patterns": ["*"]})");
        for (const char* name : {"cut.json", "list.json", "regex.json", "."}) {
            const auto refusal = refusalOf([&] {
                opened(realCheckpoint("llama-z1-bf16-w4-tp2"), {.tensorParallelRules = scratch / name});
            });
            QCOMPARE(refusal.value().code, Code::BadRules);
        }
    }

    void aLostSliceIsBlamedOnItsFile() {
        for (const char* file : {"layer_02-model_01-model_states.pt", "mp_rank_01_model_states.pt"}) {
            const Scratch scratch;
            const fs::path root = copyOfSave(scratch, "megatron-positions-z0-fp16");
            fs::remove(root / "checkpoints/global_step2" / file);
            const Findings findings = opened(root / "checkpoints")->findings;
            VERIFY_SAYS(textOf(findings), file);
            QVERIFY(!holds(findings, Code::TpRules));
            VERIFY_SAYS(refusalWith(root).message, "is missing");
        }
    }

    void aUniversalPipelineWithAGapIsRefused() {
        const Finding refusal = refusalWith(save("pipe-z1-bf16-w2-untied-frozen-universal"));
        VERIFY_SAYS(refusal.message, "layer 2");
        QVERIFY(refusal.offers(Remedy::AllowDamage));
    }

    void universalStatesThatWereSwappedAreRefused() {
        const std::map<std::string, std::string> layersOf{
            {"universal-from-z2", "_orig_mod.model.layers.N.mlp.up_proj.weight/"},
            {"universal-from-z3", "blocks.N.up.weight/"}};
        for (const auto& [name, layers] : layersOf) {
            const std::string first = replaceAll(layers, "N", "0");
            for (const std::string& other :
                 {first + "exp_avg.pt", replaceAll(layers, "N", "1") + "fp32.pt"}) {
                const Scratch scratch;
                const fs::path zero = scratch.copyOf(name) / "global_step2_universal/zero";
                swapFiles(zero / first / "fp32.pt", zero / other);
                VERIFY_SAYS(exportError(scratch / "copy", {scratch / "out"}), first + "fp32.pt");
            }
        }
    }

    void aUniversalParameterFromAnotherStepIsNamed() {
        const Scratch scratch;
        const fs::path root = copyOfSave(scratch, "pipe-z1-bf16-w2-untied-frozen-universal");
        Py(1).save(root / "global_step2_universal/zero/3.up.weight/step.pt");
        VERIFY_SAYS(textOf(opened(root)->findings), "error other-step", "3.up.weight/fp32.pt is from step 1");
    }
};

const bool kParallelSavesTest = addSuite<ParallelSavesTest>(__FILE__);

}  // namespace lens::testing

#include "parallel_saves_test.moc"
