#include "core/formats/receipt.h"

#include "core/analysis/check.h"
#include "core/base/crc.h"
#include "core/base/text.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class ReceiptTest : public QObject {
    Q_OBJECT

    static ExportOptions modelFolderAt(const fs::path& out, const std::string& format = "safetensors") {
        return {.destination = out, .format = format, .maxShardBytes = 20'000, .modelFolder = true};
    }

    static Findings errorsOfCheck(const fs::path& path) {
        Job job;
        Findings findings = check(*opened(path), job);
        std::erase_if(findings, [](const Finding& finding) { return finding.severity != Severity::Error; });
        return findings;
    }

    const fs::path run_ = realCheckpoint("trainer-qwen2-z3-w2");

private slots:
    void itListsEveryFileWithItsChecksum() {
        for (const char* format : {"safetensors", "bin"}) {
            const Scratch scratch;
            exportNow(run_, modelFolderAt(scratch / "out", format));
            const Receipt receipt = readReceipts(scratch / "out").at(0);
            QCOMPARE(receipt.files.size() + 1, listFolder(scratch / "out").size());
            for (const Receipt::File& file : receipt.files) {
                const std::string bytes = readWholeFile(scratch / "out" / file.name);
                QVERIFY(file == Receipt::File({file.name, std::ssize(bytes), crc32Of(bytes)}));
            }
            QCOMPARE(receipt.source["step"].dump(), "4");
            QCOMPARE(receipt.options["format"].get<std::string>(), format);
        }
    }

    void theSameInputsGiveTheSameReceiptAnywhere() {
        const Scratch scratch;
        exportNow(run_, modelFolderAt(scratch / "one"), 1);
        exportNow(scratch.copyOf("trainer-qwen2-z3-w2"), modelFolderAt(scratch / "two"), 3);
        QCOMPARE(readWholeFile(scratch / "one" / kReceiptFile),
                 readWholeFile(scratch / "two" / kReceiptFile));
    }

    void aCheckFindsLaterDamageToAnyFile() {
        const Scratch scratch;
        exportNow(run_, modelFolderAt(scratch / "out"));
        Job job;
        QVERIFY(!holds(check(*opened(scratch / "out"), job), Code::NoChecksums));
        QCOMPARE(textOf(errorsOfCheck(scratch / "out")), "");
        const Receipt receipt = readReceipts(scratch / "out").at(0);
        for (const auto& [name, bytes, crc] : receipt.files) {
            if (name.ends_with(".index.json")) continue;  // without it, nothing opens
            const fs::path path = scratch / "out" / name;
            flipBit(path, bytes - 4);
            VERIFY_SAYS(textOf(errorsOfCheck(scratch / "out")), "error checksum", name);
            flipBit(path, bytes - 4);
            fs::rename(path, scratch / "aside");
            VERIFY_SAYS(textOf(errorsOfCheck(scratch / "out")), "missing", name);
            fs::rename(scratch / "aside", path);
        }
    }

    void anExportOfAnExportIsHeldAgainstItsReceipt() {
        const Scratch scratch;
        exportNow(run_, {scratch / "first"});
        QCOMPARE(describeProofs(exportNow(scratch / "first", {scratch / "second"}).proofs),
                 "Proved: the inputs' checksums.");
        flipBit(scratch / "first/model.safetensors", 20'000);
        VERIFY_SAYS(exportError(scratch / "first", {scratch / "third"}), "model.safetensors does not match",
                    "remove the receipt");
    }

    void anExportOfDamagedFilesNeverPassesACheck() {
        const Scratch scratch;
        const auto masters = SyntheticRun{.groups = {{{"a", {700}, noise(1)}}}}.save(scratch / "tag");
        flipBit(masters[0].file, masters[0].bytes.first);
        exportNow(scratch / "tag", {.destination = scratch / "out", .allowDamage = true});
        VERIFY_SAYS(textOf(errorsOfCheck(scratch / "out")), "exported-damage",
                    "Failed: the inputs' checksums");

        VERIFY_SAYS(exportError(scratch / "out", {scratch / "again"}), "was exported from damaged files");
        exportNow(scratch / "out", {.destination = scratch / "again", .allowDamage = true});
        VERIFY_SAYS(textOf(errorsOfCheck(scratch / "again")), "exported-damage");
    }

    void aSoundShardOfAnotherExportIsRefused() {
        const Scratch scratch;
        exportNow(run_ / "checkpoint-2", modelFolderAt(scratch / "early", "bin"));
        exportNow(run_ / "checkpoint-4", modelFolderAt(scratch / "late", "bin"));
        const std::string shard = readReceipts(scratch / "late").at(0).files.at(1).name;
        fs::copy(scratch / "early" / shard, scratch / "late" / shard, fs::copy_options::overwrite_existing);
        VERIFY_SAYS(exportError(scratch / "late", {scratch / "out"}), shard, "does not match");
    }

    void anExportInItsRunsFolderIsCheckedToo() {
        const Scratch scratch;
        const fs::path run = scratch.copyOf("z2-bf16-w3");
        exportNow(run, {run});
        QCOMPARE(textOf(errorsOfCheck(run)), "");
        flipBit(run / "model.safetensors", FileIdentity::of(run / "model.safetensors").value().bytes - 4);
        VERIFY_SAYS(textOf(errorsOfCheck(run)), "model.safetensors does not match");
    }

    void aReceiptThatCannotBeUsedIsNamedAndRemovesNothing_data() {
        QTest::addColumn<QString>("from");
        QTest::addColumn<QString>("to");
        QTest::newRow("later version") << R"("version": 1)"
                                       << R"("version": 2)";
        QTest::newRow("name outside") << R"("name": "config.json")"
                                      << R"("name": "../config.json")";
        QTest::newRow("no JSON") << "]"
                                 << "";
        QTest::newRow("field absent") << "crc32"
                                      << "crc";
    }
    void aReceiptThatCannotBeUsedIsNamedAndRemovesNothing() {
        QFETCH(QString, from);
        QFETCH(QString, to);
        const Scratch scratch;
        const fs::path out = scratch / "out";
        exportNow(run_, modelFolderAt(out));
        fs::copy(out / "config.json", scratch / "config.json");
        writeFile(out / kReceiptFile,
                  replaceAll(readWholeFile(out / kReceiptFile), from.toStdString(), to.toStdString()));
        VERIFY_SAYS(textOf(errorsOfCheck(out)), "shardlens-receipt.json is not a usable receipt");
        exportNow(run_, {.destination = out, .overwrite = true});
        QVERIFY(fs::exists(scratch / "config.json") && fs::exists(out / "tokenizer.json"));
        QCOMPARE(textOf(errorsOfCheck(out)), "");
    }
};

const bool kReceiptTest = addSuite<ReceiptTest>(__FILE__);

}  // namespace lens::testing

#include "receipt_test.moc"
