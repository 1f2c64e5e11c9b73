#include "core/base/limits.h"
#include "core/base/text.h"
#include "core/formats/receipt.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// Replacing loses nothing, and leaves nothing.
class ReplacingTest : public QObject {
    Q_OBJECT

    fs::path out() const { return *scratch_ / "out"; }
    std::string filesLeft() const { return separatedBy(listFilesBelow(out()), " "); }
    ExportOptions modelFolder() const {
        return {.destination = out(), .modelFolder = true, .overwrite = true};
    }

    /// With a tokenizer and chat templates, which the Llama lacks.
    fs::path qwen() const {
        fs::path run = scratch_->copyOf("trainer-qwen2-z3-w2") / "checkpoint-4";
        writeFile(run / "chat_template.jinja", "template");
        writeFile(run / "additional_chat_templates/tools.jinja", "template");
        return run;
    }

    const fs::path llama_ = realCheckpoint("llama-z3-bf16-w2");
    std::unique_ptr<Scratch> scratch_;

private slots:
    void init() { scratch_ = std::make_unique<Scratch>(); }

    void allOfAnEarlierExportGoes() {
        exportNow(qwen(), modelFolder());
        QCOMPARE(textOf(exportNow(llama_, modelFolder()).findings), "");
        QCOMPARE(separatedBy(listFolder(out()), " "), "config.json model.safetensors shardlens-receipt.json");
    }

    void whatTheUserAddedOrEditedStays() {
        const fs::path run = qwen();
        writeFile(out() / "additional_chat_templates/notes.txt", "mine");
        exportNow(run, modelFolder());
        writeFile(out() / "chat_template.jinja", "my edits");
        writeFile(out() / "pytorch_model.bin", "my other model");
        VERIFY_SAYS(textOf(exportNow(llama_, modelFolder()).findings), "warning stale-file",
                    "chat_template.jinja");
        QCOMPARE(filesLeft(), "additional_chat_templates/notes.txt chat_template.jinja config.json "
                              "model.safetensors pytorch_model.bin shardlens-receipt.json");
    }

    void anEditedFileThatStaysBesideBareWeightsIsNamed() {
        exportNow(llama_, modelFolder());
        writeFile(out() / "config.json", "{}");
        VERIFY_SAYS(textOf(exportNow(llama_, {.destination = out(), .overwrite = true}).findings),
                    "stale-file", "config.json");
    }

    void anExportInTheRunsFolderLendsTheNextNothing() {
        const fs::path step = qwen();
        const ExportOptions options{
            .destination = step.parent_path(), .modelFolder = true, .overwrite = true};
        exportNow(step, options);
        QVERIFY(nameExists(options.destination / "chat_template.jinja"));
        fs::remove(step / "chat_template.jinja");
        exportNow(step, options);
        QVERIFY(!nameExists(options.destination / "chat_template.jinja"));
    }

    void aFileThatTheRunLinksToStays() {
        const fs::path step = qwen();
        exportNow(step, modelFolder());
        fs::remove(step / "tokenizer.json");
        fs::create_symlink(out() / "tokenizer.json", step / "tokenizer.json");
        VERIFY_SAYS(exportError(step, {.destination = out(), .overwrite = true}),
                    "tokenizer.json is an input");
    }

    void aStrangerThatWouldHideTheExportIsRefused() {
        const ExportOptions bin{.destination = out(), .format = "bin", .overwrite = true};
        exportNow(llama_, bin);
        writeFile(out() / "model.safetensors", "mine");
        VERIFY_SAYS(exportError(llama_, bin), "model.safetensors is no part of the earlier export");
    }

    void withNoReceiptTheWeightsGoAndTheTokenizerIsNamed() {
        ExportOptions sharded = modelFolder();
        sharded.maxShardBytes = 20'000;
        exportNow(qwen(), sharded);
        fs::remove(out() / kReceiptFile);
        VERIFY_SAYS(textOf(exportNow(llama_, modelFolder()).findings), "warning stale-file",
                    "tokenizer.json");
        QVERIFY(filesLeft().find("-of-") == std::string::npos);
    }

    void anAdapterAndAModelShareAFolderAndItsReceipt() {
        const fs::path lora = realCheckpoint("llama-z3-bf16-w2-lora");
        exportNow(lora, {.destination = out(), .lora = LoraMode::Adapter});
        exportNow(lora, {.destination = out(), .lora = LoraMode::Merge});
        exportNow(lora,
                  {.destination = out(), .format = "bin", .lora = LoraMode::Adapter, .overwrite = true});
        QCOMPARE(filesLeft(),
                 "adapter_config.json adapter_model.bin model.safetensors shardlens-receipt.json");
        QCOMPARE(readReceipts(out()).size(), 2U);
    }

    void aDropInReplacesOnlyItsOwnFormat() {
        const ExportOptions dropIn{
            .destination = out(), .format = "bin", .overwrite = true, .isDropIn = true};
        exportNow(llama_, {.destination = out(), .format = "bin", .maxShardBytes = 20'000});
        writeFile(out() / "model.safetensors", "mine");
        VERIFY_SAYS(textOf(exportNow(llama_, dropIn).findings), "warning rival-file", "model.safetensors");
        QCOMPARE(filesLeft(), "model.safetensors pytorch_model.bin");
    }

    void theBaseIsAnInputEvenIfOnlyItsConfigIsRead() {
        const fs::path run = scratch_->copyOf("llama-z3-bf16-w2");
        fs::copy(realCheckpoint("llama-z2-bf16-w2-lora-no-base/base-model"), out());
        const Snapshot before = snapshotOf(out());
        for (const fs::path& base : {out(), out() / "model.safetensors"}) {
            ExportOptions options = modelFolder();
            options.base = base;
            VERIFY_SAYS(exportError(run, options), "is an input");
        }
        QVERIFY(snapshotOf(out()) == before);
    }

    void aTokenizerThatIsFoundInPlaceIsNeverTheExports() {
        const fs::path run = qwen();
        fs::rename(run / "config.json", run / "../config.json");
        exportNow(run, {.destination = run, .modelFolder = true, .overwrite = true});
        QVERIFY(readReceipts(run).at(0).find("tokenizer.json") == nullptr);
    }

    void aDamagedSideFileIsRefusedByThePlan_data() {
        QTest::addColumn<QByteArray>("content");
        QTest::newRow("LFS pointer") << QByteArray("version https://git-lfs.github.com/spec/v1\n");
        QTest::newRow("empty") << QByteArray();
        QTest::newRow("not valid JSON") << QByteArray("[1, 2");
        QTest::newRow("is a link") << QByteArray();
        QTest::newRow("limit") << QByteArray();
    }
    void aDamagedSideFileIsRefusedByThePlan() {
        QFETCH(QByteArray, content);
        const std::string cause = QTest::currentDataTag();
        const fs::path run = qwen();
        writeFile(run / "tokenizer.json", content.toStdString());
        if (cause == "limit") fs::resize_file(run / "tokenizer.json", limits::kTextFileBytes + 1);
        if (cause == "is a link") {
            fs::remove(run / "tokenizer.json");
            fs::create_symlink("nowhere", run / "tokenizer.json");
        }
        Job job;
        ExportOptions options = modelFolder();
        VERIFY_SAYS(errorOf([&] { planExport(opened(run), options, job); }), "tokenizer.json", cause);
        options.allowDamage = true;
        VERIFY_SAYS(textOf(planExport(opened(run), options, job).findings), "tokenizer.json", "left out");
    }

    void theBasesChatTemplateDoesNotHideTheTrainedOne() {
        const fs::path run = scratch_->copyOf("trainer-qwen2-z3-w2") / "checkpoint-4";
        writeFile(*scratch_ / "base/chat_template.jinja", "the base's");
        ExportOptions options = modelFolder();
        options.base = *scratch_ / "base";
        exportNow(run, options);
        QVERIFY(fs::exists(out() / "chat_template.jinja"));

        writeFile(run / "tokenizer_config.json", R"({"chat_template": "trained"})");
        exportNow(run, options);
        QVERIFY(!fs::exists(out() / "chat_template.jinja"));
    }

    void oneShardIsNoBase() {
        const fs::path run = realCheckpoint("llama-z2-bf16-w2-lora-no-base");
        const fs::path shard = *scratch_ / "model-00001-of-00002.safetensors";
        fs::copy(run / "base-model/model.safetensors", shard);
        ExportOptions options{.destination = out(), .lora = LoraMode::Merge, .base = shard};
        VERIFY_SAYS(exportError(run, options), "00001-of-00002", "one of 2 shards");
    }
};

const bool kReplacingTest = addSuite<ReplacingTest>(__FILE__);

}  // namespace lens::testing

#include "replacing_test.moc"
