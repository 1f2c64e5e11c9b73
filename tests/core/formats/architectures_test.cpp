#include "core/formats/architectures.h"

#include "core/formats/class_choice.h"
#include "core/formats/older_config.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// The expected names and keys are those in files that transformers 4.57 saved.
class ArchitecturesTest : public QObject {
    Q_OBJECT

    using Names = std::vector<std::string>;

    static ArchitecturePtr classNamed(const char* name) {
        return architectureNamedIn({{"architectures", {name}}});
    }

    static std::string classFor(const char* config, const Names& names) {
        Outline outline;
        for (const std::string& name : names) outline.add(name);
        const ArchitecturePtr architecture = architectureFor(Json::parse(config), outline, {});
        return architecture ? architecture->name : "";
    }

    static Json withOlderKeys(const char* text) {
        Json config = Json::parse(text);
        addOlderKeys(config);
        return config;
    }

private slots:
    void aRuleTakesWholePartsOfAName() {
        const Spelling spelling{{{"a.#.b", {"x.#.y"}}, {"a.#.b.c", {"z.#"}}}};
        QCOMPARE(spelling.firstPublished("a.12.b.weight"), "x.12.y.weight");
        QCOMPARE(spelling.firstPublished("a.12.b.c.weight"), "z.12.weight");
        for (const char* other : {"a.12.bb.weight", "aa.12.b", "a.one.b", "a.12"})
            QCOMPARE(spelling.firstPublished(other), other);
    }

    void fusedExpertsHaveANameForEachPiece() {
        const ArchitecturePtr mixtral = classNamed("MixtralForCausalLM");
        const std::string live = "model.layers.31.mlp.experts.gate_up_proj";
        const std::string experts = "model.layers.31.block_sparse_moe.experts.";
        QCOMPARE(mixtral->spelling.published(live).names,
                 (Names{experts + "*.w1.weight", experts + "*.w3.weight"}));

        const Spelling::Live back = mixtral->spelling.live(experts + "10.w3.weight");
        QCOMPARE(back.name, live);
        QCOMPARE(back.expert, 10);
        QCOMPARE(back.piece, size_t{1});
    }

    void aPublishedNameStaysAsItIs() {
        const ArchitecturePtr llava = classNamed("LlavaForConditionalGeneration");
        const std::string published = "language_model.model.layers.0.mlp.up_proj.weight";
        QCOMPARE(llava->spelling.firstPublished("model.language_model.layers.0.mlp.up_proj.weight"),
                 published);
        QCOMPARE(llava->spelling.firstPublished(published), published);
    }

    void theNamesChooseAmongATypesClasses() {
        const char* config = R"({"model_type": "llama"})";
        Names names{"model.embed_tokens.weight", "model.layers.0.mlp.up_proj.weight", "model.norm.weight",
                    "lm_head.weight"};
        QCOMPARE(classFor(config, names), "LlamaForCausalLM");
        names.back() = "score.weight";
        QCOMPARE(classFor(config, names), "LlamaForSequenceClassification");
        QCOMPARE(classFor(config, {"embed_tokens.weight", "layers.0.mlp.up_proj.weight", "norm.weight"}),
                 "LlamaModel");
    }

    void customCodeUnderAKnownNameIsNotTakenForThatClass() {
        const char* config =
            R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"], "auto_map": {}})";
        QCOMPARE(classFor(config, {"transformer.wte.weight", "transformer.h.0.attn.weight"}), "");
    }

    void plainRotaryEmbeddingsGetNoScaling() {
        const Json config = withOlderKeys(
            R"({"text_config": {"rope_parameters": {"rope_type": "default", "rope_theta": 1000000.0}}})");
        QVERIFY(config["text_config"]["rope_theta"] == 1e6);
        QVERIFY(!config["text_config"].contains("rope_scaling"));
    }

    void eachKindOfLayerKeepsItsOwnTheta() {
        const Json config = withOlderKeys(R"({"model_type": "gemma3_text", "rope_parameters": {
            "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1000000.0},
            "sliding_attention": {"rope_type": "default", "rope_theta": 10000.0}}})");
        QVERIFY(config["rope_theta"] == 1e6);
        QVERIFY(config["rope_local_base_freq"] == 1e4);
        QVERIFY(config["rope_scaling"] == Json::parse(R"({"rope_type": "linear", "factor": 8.0})"));
    }

    void longRopeIsSpelledAsItsClassTookIt() {
        const Json config = withOlderKeys(R"({"model_type": "phi3", "max_position_embeddings": 131072,
            "rope_parameters": {"rope_type": "longrope", "rope_theta": 10000.0, "factor": 32.0,
                                "original_max_position_embeddings": 4096, "long_factor": [2], "short_factor": [1]}})");
        QVERIFY(config["original_max_position_embeddings"] == 4096);
        QVERIFY(config["rope_scaling"] ==
                Json::parse(R"({"long_factor": [2], "short_factor": [1], "type": "longrope"})"));
    }

    void aConfigOfVersion4IsLeftAlone() {
        const char* text = R"({"model_type": "llama", "rope_theta": 500000.0, "rope_scaling": null})";
        QVERIFY(withOlderKeys(text) == Json::parse(text));
    }
};

const bool kArchitecturesTest = addSuite<ArchitecturesTest>(__FILE__);

}  // namespace lens::testing

#include "architectures_test.moc"
