#include "core/analysis/checksum_ledger.h"
#include "core/formats/zip_reader.h"
#include "tests/support/faults.h"
#include "tests/support/helpers.h"

namespace lens::testing {

/// What every export holds its inputs against.
class ProofTest : public QObject {
    Q_OBJECT

    static constexpr int64_t kLength = 100'000;

    /// Of one tensor on two ranks. Sampled runs lie at the ends of a rank's share, and none a tenth of the
    /// way in.
    static SyntheticRun runOf(const Values& values) {
        return {.stage = 2, .groups = {{{"w", {kLength}, values}}}};
    }

    /// Rank 1 of a run that differs in one element of its share, with sound checksums.
    static void saveWithForeignRank(const Scratch& scratch, int64_t differingAt) {
        runOf(noise(1)).save(scratch / "tag");
        runOf(planted(noise(1), differingAt, 9)).save(scratch / "other");
        fs::copy(scratch / "other" / kRank1, scratch / "tag", fs::copy_options::overwrite_existing);
    }

    static std::string provedBy(const std::string& checkpoint, bool verify = false) {
        const Scratch scratch;
        return describeProofs(
            exportNow(realCheckpoint(checkpoint), {.destination = scratch / "out", .verify = verify}).proofs);
    }

private slots:
    void aFlippedBitStopsAPlainExport_data() {
        QTest::addColumn<int>("stage");
        for (const int stage : {2, 3}) QTest::addRow("stage %d", stage) << stage;
    }
    void aFlippedBitStopsAPlainExport() {
        QFETCH(int, stage);
        const Scratch scratch;
        const SyntheticRun run{
            .stage = stage, .ranks = 3, .groups = {{{"a", {700}, noise(1)}, {"b", {701}, noise(2)}}}};
        const auto shard = run.save(scratch / "tag")[1];
        flipBit(shard.file, shard.bytes.first + 40);  // the lowest of an element, which no 16-bit copy shows

        for (const fs::path& out : {scratch / "out", scratch / "one.bin"}) {
            VERIFY_SAYS(exportError(scratch / "tag", {out}), kRank1, "checksum", "--allow-damage");
        }
        // One checksum covers both tensors, so the bytes that were left out are read too.
        VERIFY_SAYS(
            exportError(scratch / "tag", {.destination = scratch / "out", .names = {.include = {"b"}}}),
            kRank1);

        const ExportResult result =
            exportNow(scratch / "tag", {.destination = scratch / "out", .verify = true, .allowDamage = true});
        VERIFY_SAYS(textOf(result.findings), "warning checksum", kRank1);
        VERIFY_SAYS(describeProofs(result.proofs), "Failed: the inputs' checksums;");
        QVERIFY(!areVerified(result.proofs));
    }

    void aForeignRankIsCaughtByASampleOrByVerifying() {
        const Scratch scratch;
        saveWithForeignRank(scratch, kLength - 1);
        VERIFY_SAYS(exportError(scratch / "tag", {scratch / "out"}), kRank1, "does not round",
                    "mp_rank_00_model_states.pt");

        saveWithForeignRank(scratch, kLength / 2 + kLength / 20);
        for (const State state : {State::Weights, State::ExpAvg}) {
            VERIFY_SAYS(exportError(scratch / "tag",
                                    {.destination = scratch / "out", .state = state, .verify = true}),
                        kRank1, "does not round");
        }
        exportNow(scratch / "tag", {.destination = scratch / "out", .state = State::Module, .verify = true});
    }

    void ofTwoWitnessesThatDisagreeTheCorruptOneIsNamed() {
        const Scratch scratch;
        runOf(noise(1)).save(scratch / "tag");
        const CheckpointPtr checkpoint = opened(scratch / "tag");
        checkpoint->tensors.find("w")->states[State::Module]->visitParts(
            {0, 1}, [](const Part& part) { flipBit(part.storage->file().path(), part.storage->offset()); });
        const Finding refusal = refusalOf([&] { exportNow(scratch / "tag", {scratch / "out"}); }).value();
        QCOMPARE(refusal.code, Code::Checksum);
        QCOMPARE(refusal.file, scratch / "tag/mp_rank_00_model_states.pt");
    }

    void theSentenceSaysWhatWasProvedAndWhatCouldNotBe() {
        QCOMPARE(provedBy("z2-bf16-w3"), "Proved: the inputs' checksums, each file's record of itself, "
                                         "sampled masters against their 16-bit copy.");
        VERIFY_SAYS(provedBy("llama-z1-bf16-w4-tp2", true), "all masters", "replicas", "as read back.");
        VERIFY_SAYS(provedBy("z3-bf16-w2-nvme"), "; not provable: ", "without checksums (NVMe)",
                    "no 16-bit copy");
        VERIFY_SAYS(provedBy("pipe-z0-fp32-w2-pp2"),
                    "not provable: ", "the step of each layer's or expert's file");
        QCOMPARE(provedBy("z3-bf16-w3/truth.safetensors"),
                 "Not provable: the data of 1 input file without checksums (safetensors).");
    }

    void eachByteIsReadOnce_data() { aFlippedBitStopsAPlainExport_data(); }
    void eachByteIsReadOnce() {
        QFETCH(int, stage);
        constexpr int64_t kElements = 2'000'000;
        const Scratch scratch;
        SyntheticRun{.stage = stage,
                     .ranks = 3,
                     .groups = {{{"a", {kElements / 2}, noise(1)}, {"b", {kElements / 2}, noise(2)}}},
                     .hasMoments = false}
            .save(scratch / "tag");
        const auto bytesReadPerElement = [&](bool verify) {
            const int64_t before = bytesReadSoFar();
            exportNow(scratch / "tag", {.destination = scratch / "out",
                                        .dtype = DType::BF16,
                                        .maxShardBytes = kElements,
                                        .verify = verify,
                                        .overwrite = true});
            return (bytesReadSoFar() - before) / kElements;
        };
        QCOMPARE(bytesReadPerElement(false), 4);
        QCOMPARE(bytesReadPerElement(true), 4 + (stage == 2 ? 2 : 0) + 2);  // the copy, and the output
    }

    void aTiedTensorIsReadOnceForItsShard() {
        constexpr int64_t kElements = 500'000;
        const Scratch scratch;
        SyntheticRun{
            .groups = {{{"embed", {kElements}, noise(1)}}}, .ties = {{"head", "embed"}}, .hasMoments = false}
            .save(scratch / "tag");
        const int64_t before = bytesReadSoFar();
        exportNow(scratch / "tag", {scratch / "out"});
        QCOMPARE((bytesReadSoFar() - before) / kElements, 4);
        VERIFY_NO_FAULT(faultAgainst(*opened(scratch / "out"),
                                     {{"embed", {kElements}, noise(1)}, {"head", {kElements}, noise(1)}}));
    }

    void crumbsThatAreNotCountedAreReadAgain() {
        const Scratch scratch;
        saveWeights(scratch / "in.bin", {{"w", {100'000}, noise(1)}});
        const InputFilePtr file = openInput(scratch / "in.bin");
        const StoragePtr storage = std::ranges::max(readZipDirectory(file), {}, &Storage::bytes);
        const std::vector<const Storage*> storages{storage.get()};
        for (const bool isDamaged : {false, true}) {
            if (isDamaged) flipBit(file->path(), storage->offset() + 300'000);
            Job job;
            ChecksumLedger ledger(storages, job);
            for (int64_t at = 0; at < storage->bytes(); at += 100) {
                const ReadTap::OnThisThread tapped(&ledger);
                std::array<std::byte, 10> crumb{};
                ReadBatch batch;
                batch.add(*file, storage->offset() + at, crumb);
                batch.run();
            }
            QVERIFY(ledger.bytesUnseen() > storage->bytes() * 9 / 10);
            QCOMPARE(ledger.settle().size(), isDamaged ? 1U : 0U);
        }
    }

    /// Whatever is read, in whatever order and by whichever of two ledgers, the sum is the CRC of the whole.
    void ledgersAddUpAnyReads() {
        const Scratch scratch;
        std::mt19937 random(1);
        saveWeights(scratch / "in.bin", randomParameters(random, 6, "w"));
        for (int round = 0; round < 60; ++round) {
            const InputFilePtr file = openInput(scratch / "in.bin");
            const std::vector<StoragePtr> owned = readZipDirectory(file);
            std::vector<const Storage*> storages;
            for (const StoragePtr& storage : owned) {
                if (storage->bytes() > 0) storages.push_back(storage.get());
            }
            Job job;
            std::array<ChecksumLedger, 2> ledgers{ChecksumLedger(storages, job, true),
                                                  ChecksumLedger(storages, job, true)};
            const Storage* damaged = round % 2 == 0 ? nullptr : storages[random() % storages.size()];
            const int64_t flipped = damaged != nullptr ? damaged->offset() + random() % damaged->bytes() : -1;
            if (damaged != nullptr) flipBit(file->path(), flipped);

            for (int turn = 0; turn < 8; ++turn) {
                const ReadTap::OnThisThread tapped(&ledgers[turn % 2]);
                std::array<std::array<std::byte, 200>, 3> memory{};
                ReadBatch batch;
                for (auto& into : memory)
                    batch.add(*file, random() % (file->size() - 200), std::span(into).first(random() % 200));
                batch.run();
                ledgers[0].enter(ledgers[1].takeNews());
            }
            QVERIFY(ledgers[0].settle() == std::vector<const Storage*>(damaged != nullptr ? 1 : 0, damaged));
            if (damaged != nullptr) flipBit(file->path(), flipped);
        }
    }
};

const bool kProofTest = addSuite<ProofTest>(__FILE__);

}  // namespace lens::testing

#include "proof_test.moc"
