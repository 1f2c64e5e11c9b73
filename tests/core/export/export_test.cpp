#include "core/base/text.h"
#include "core/formats/json.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class ExportTest : public QObject {
    Q_OBJECT

    static std::string namesIn(const fs::path& path) {
        std::vector<std::string> names;
        const CheckpointPtr written = opened(path);
        for (const Tensor& tensor : written->tensors) names.push_back(tensor.name);
        std::ranges::sort(names);
        return separatedBy(names, " ");
    }

private slots:
    void sizesAreReadAsPeopleTypeThem() {
        QCOMPARE(parseShardSize("5gb"), 5'000'000'000);
        QCOMPARE(parseShardSize(" 1.5 GB"), 1'500'000'000);
        QCOMPARE(parseShardSize("500MiB"), 524'288'000);
        QCOMPARE(parseShardSize("0.3KB"), 300);
        QCOMPARE(parseShardSize("1234"), 1234);
        QCOMPARE(parseShardSize("None"), kNoShardLimit);
        for (const char* bad : {"", "GB", "0", "-1GB", "5XB", "1.5", "1,5GB", "5G B"})
            VERIFY_SAYS(errorOf([&] { parseShardSize(bad); }), "not a shard size");
    }

    void shardsArePackedAsHuggingFaceDoes() {
        const Scratch scratch;
        const Json truth = readJsonFile(testData("torch/sharding.json"));
        Parameters parameters;
        for (const auto& entry : truth["elements"].items())
            parameters.push_back({entry.key(), {entry.value().get<int64_t>()}, noise(1)});
        saveWeights(scratch / "in.bin", parameters);
        exportNow(scratch / "in.bin", {.destination = scratch / "out",
                                       .dtype = DType::F16,
                                       .maxShardBytes = truth["limit"].get<int64_t>()});
        QVERIFY(JsonTable(readJsonFile(scratch / "out/model.safetensors.index.json")) ==
                JsonTable(truth["index"]));
    }

    void tiesFollowTheFormatAndThePolicy() {
        const Scratch scratch;
        const auto headIn = [&](ExportOptions options) {
            options.destination = scratch / "out";
            fs::remove_all(options.destination);
            exportNow(realCheckpoint("llama-z3-bf16-w2"), options);
            const CheckpointPtr written = opened(options.destination);
            const Tensor* head = written->tensors.find("lm_head.weight");
            if (head == nullptr) return std::string("dropped");
            return std::string(head->isAlias() ? "tied" : "copied");
        };
        QCOMPARE(headIn({.format = "bin", .maxShardBytes = 2000}), "tied");
        QCOMPARE(headIn({}), "copied");
        QCOMPARE(headIn({.ties = TiePolicy::Drop}), "dropped");
        QCOMPARE(headIn({.modelFolder = true}), "dropped");
        QCOMPARE(headIn({.ties = TiePolicy::Copy, .modelFolder = true}), "copied");
        QCOMPARE(headIn({.ties = TiePolicy::Drop, .names = {.exclude = {"*embed_tokens*"}}}), "copied");
    }

    void namesAreChosenAndRenamed() {
        const Scratch scratch;
        const fs::path run = realCheckpoint("z3-bf16-w3");
        exportNow(run, {.destination = scratch / "a",
                        .names = {.include = {"blocks.0.*", "gain"},
                                  .exclude = {"*.bias"},
                                  .stripPrefixes = {"blocks."}}});
        QCOMPARE(namesIn(scratch / "a"), "0.down.weight 0.norm.weight 0.up.weight gain");
        const auto refusal = [&](NameRules rules) {
            return exportError(run, {.destination = scratch / "b", .names = std::move(rules)});
        };
        VERIFY_SAYS(refusal({.include = {"gain", "block"}}), "include pattern 'block' matches no tensor");
        VERIFY_SAYS(refusal({.exclude = {"*"}}), "No tensor is left");
        VERIFY_SAYS(refusal({.stripPrefixes = {"model."}}), "starts no name");
        VERIFY_SAYS(refusal({.stripPrefixes = {"embed.", "head."}}), "embed.weight and head.weight collide");
    }

    void fp16OverflowFailsUnlessAllowed() {
        const Scratch scratch;
        saveWeights(scratch / "in.bin", {{"edge", {1}, [](int64_t) { return 65519.0F; }},
                                         {"large", {1}, [](int64_t) { return 65520.0F; }}});
        ExportOptions options{.destination = scratch / "out", .dtype = DType::F16};
        VERIFY_SAYS(exportError(scratch / "in.bin", options), "large has values too large",
                    "--allow-overflow");
        options.overflow = OverflowPolicy::Warn;
        VERIFY_SAYS(textOf(exportNow(scratch / "in.bin", options).findings), "warning overflow", "[large]");

        SyntheticRun{
            .groups = {{{"a", {2}, noise(1)}}},
            .clientState = {{"buffer_names", Py::list({"mask"})},
                            {"module", Py::dict({{"mask", Py::tensor({1}, [](int64_t) { return -1e9F; })}})}}}
            .save(scratch / "tag");
        VERIFY_SAYS(
            textOf(exportNow(scratch / "tag", {.destination = scratch / "buffer", .dtype = DType::F16})
                       .findings),
            "[mask]");
    }

    void aModelFolderHasTheModelsFilesAndNoTrainingState() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("trainer-qwen2-z3-w2");
        writeFile(run / "checkpoint-4/config.json",
                  "\xef\xbb\xbf{\"limit\": Infinity, \"torch_dtype\": \"float32\",\r\n\"text_config\": "
                  "{\"dtype\": \"float32\"}}");
        for (const char* name :
             {"zero_to_fp32.py", "modeling_mine.py", "additional_chat_templates/tools.jinja"})
            writeFile(run / "checkpoint-4" / name, "text");
        writeFile(run / "chat_template.jinja", "text");
        exportNow(run, {.destination = scratch / "out", .dtype = DType::BF16, .modelFolder = true});
        QCOMPARE(
            separatedBy(listFolder(scratch / "out"), " "),
            "additional_chat_templates chat_template.jinja config.json generation_config.json "
            "model.safetensors modeling_mine.py shardlens-receipt.json tokenizer.json tokenizer_config.json");
        const std::string config = readWholeFile(scratch / "out/config.json");
        VERIFY_SAYS(config, R"("limit": Infinity)", R"("torch_dtype": "bfloat16")",
                    "\n  \"dtype\": \"bfloat16\"");
        QVERIFY(config.find("float32") == std::string::npos);
    }

    void aModelFolderLosesWrapperPrefixesAndNeedsAConfig() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("llama-z2-bf16-w2-compiled");
        fs::remove(run / "config.json");
        ExportOptions options{.destination = scratch / "out", .modelFolder = true};
        VERIFY_SAYS(exportError(run, options), "config.json", "--base");
        options.base = realCheckpoint("llama-z3-bf16-w2");
        exportNow(run, options);
        QVERIFY(namesIn(scratch / "out").starts_with("model.embed_tokens.weight model.layers.0."));
    }

    void anEarlierExportIsKeptOrGoesWhole() {
        const Scratch scratch;
        const fs::path run = realCheckpoint("z3-bf16-w3");
        exportNow(run, {.destination = scratch / "out", .maxShardBytes = 2000});
        writeFile(scratch / "out/notes.txt", "mine");
        const Snapshot before = snapshotOf(scratch / "out");
        VERIFY_SAYS(exportError(run, {.destination = scratch / "out", .format = "bin"}), "--overwrite");
        QVERIFY(snapshotOf(scratch / "out") == before);
        exportNow(run, {.destination = scratch / "out", .format = "bin", .overwrite = true});
        QCOMPARE(separatedBy(listFolder(scratch / "out"), " "),
                 "notes.txt pytorch_model.bin shardlens-receipt.json");
    }

    void aFileThatHidesASingleFileIsNamed() {
        const Scratch scratch;
        writeFile(scratch / "model.safetensors", "earlier");
        VERIFY_SAYS(textOf(exportNow(realCheckpoint("z3-bf16-w3"), {scratch / "pytorch_model.bin"}).findings),
                    "warning rival-file", "model.safetensors");
    }

    void anInputIsNeverReplaced() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("llama-z3-bf16-w2");
        exportNow(run, {scratch / "out"});
        fs::create_directory_symlink(scratch / "out", scratch / "link");
        const Snapshot before = snapshotOf(scratch / "");
        VERIFY_SAYS(exportError(scratch / "out",
                                {.destination = scratch / "link", .format = "bin", .overwrite = true}),
                    "model.safetensors is an input");
        VERIFY_SAYS(exportError(run, {.destination = run / "global_step2" / kRank1, .overwrite = true}),
                    "is an input");
        VERIFY_SAYS(exportError(run, {.destination = run, .modelFolder = true, .overwrite = true}),
                    "config.json is an input");
        QVERIFY(snapshotOf(scratch / "") == before);
    }

    void aLinkInPlaceOfTheStagingFolderIsNotFollowed() {
        const Scratch scratch;
        writeFile(scratch / "precious/file", "mine");
        fs::create_directories(scratch / "out");
        fs::create_directory_symlink(scratch / "precious", scratch / "out/.shardlens-staging");
        VERIFY_SAYS(exportError(realCheckpoint("z3-bf16-w3"), {scratch / "out"}), "is a link");
        QVERIFY(snapshotOf(scratch / "precious") == Snapshot({{"file", "mine"}}));
    }

    void anImpossibleDestinationIsNamed() {
        const Scratch scratch;
        writeFile(scratch / "file", "mine");
        const fs::path run = realCheckpoint("z3-bf16-w3");
        VERIFY_SAYS(exportError(run, {scratch / "file"}), "is a file, not a folder");
        VERIFY_SAYS(exportError(run, {scratch / "file/below"}), "Part of that path is a file");
        VERIFY_SAYS(exportError(run, {.destination = scratch / "a.bin", .format = "safetensors"}),
                    "a.bin is not a name for the format");
    }
};

const bool kExportTest = addSuite<ExportTest>(__FILE__);

}  // namespace lens::testing

#include "export_test.moc"
