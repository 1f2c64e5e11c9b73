#include "core/service/open_checkpoint.h"
#include "tests/support/faults.h"
#include "tests/support/helpers.h"

namespace lens::testing {

class ReadValuesTest : public QObject {
    Q_OBJECT

    static constexpr int kTensors = 8;
    static constexpr int64_t kRows = 400;
    static constexpr int64_t kColumns = 1000;
    static constexpr int64_t kTensorBytes = kRows * kColumns * 4;

    /// One checksum in each rank's file covers its share of all the tensors.
    static std::vector<SyntheticRun::MasterShard> saveRun(const fs::path& folder, int stage) {
        Parameters group;
        for (int i = 0; i < kTensors; ++i) group.push_back({std::to_string(i), {kRows, kColumns}, noise(i)});
        return SyntheticRun{.stage = stage, .groups = {group}}.save(folder);
    }

    OpenCheckpointPtr open(const fs::path& path) { return OpenCheckpoint::open(service_, path, {}, job_); }

    std::vector<float> rowsOf(const OpenCheckpoint& checkpoint, int tensor, Range rows = {0, kRows},
                              const ReadOptions& options = {}) {
        std::vector<float> values(rows.count * kColumns);
        const TensorKey key{.name = std::to_string(tensor),
                            .picks = {{rows.first, rows.count}, {0, kColumns}}};
        const auto take = [&](int /*request*/, int64_t offset, std::span<const std::byte> bytes) {
            std::ranges::copy(bytes, std::as_writable_bytes(std::span(values)).begin() + offset);
        };
        warnings_ = service_->readValues(checkpoint.id(), {{key, DType::F32, std::ssize(values) * 4}},
                                         options, take, job_);
        return values;
    }

    Code codeOfReading(const OpenCheckpoint& checkpoint, const std::vector<ValuesRequest>& requests,
                       const ReadOptions& options = {}) {
        const auto ignore = [](int /*request*/, int64_t /*offset*/, std::span<const std::byte> /*bytes*/) {};
        return refusalOf([&] { service_->readValues(checkpoint.id(), requests, options, ignore, job_); })
            .value()
            .code;
    }

    ServicePtr service_ = makeLocalService();
    Job job_;
    Findings warnings_;

private slots:
    void someRowsCostOnlyThemselves() {
        for (const int stage : {2, 3}) {
            const Scratch scratch;
            saveRun(scratch / "tag", stage);
            const OpenCheckpointPtr checkpoint = open(scratch / "tag");
            const int64_t before = bytesReadSoFar();
            const std::vector<float> rows = rowsOf(*checkpoint, 3, {198, 4});
            QVERIFY(bytesReadSoFar() - before < 4 * std::ssize(rows) * 4);
            QVERIFY(rows.front() == noise(3)(198 * kColumns) && rows.back() == noise(3)(202 * kColumns - 1));
        }
    }

    void aLoopDoesNotGetPastDamage() {
        const Scratch scratch;
        const SyntheticRun::MasterShard shard = saveRun(scratch / "tag", 3)[1];
        flipBit(shard.file, shard.bytes.first);
        const OpenCheckpointPtr checkpoint = open(scratch / "tag");
        const std::optional<Finding> refusal = refusalOf([&] {
            for (int tensor = 0; tensor < kTensors; ++tensor) {
                for (int64_t row = 0; row < kRows; row += 100) rowsOf(*checkpoint, tensor, {row, 100});
            }
        });
        QVERIFY(refusal && refusal->code == Code::Checksum && refusal->file == shard.file);
        QVERIFY(refusalOf([&] { rowsOf(*checkpoint, 0, {kRows - 1, 1}); }));

        QVERIFY(refusalOf([&] { rowsOf(*open(scratch / "tag"), 5, {kRows - 1, 1}, {.verify = true}); }));
        rowsOf(*checkpoint, 0, {0, kRows}, {.allowDamage = true});
        VERIFY_SAYS(textOf(warnings_), "warning checksum");
        QVERIFY(refusalOf([&] { rowsOf(*checkpoint, 0); }));
    }

    void aLoopReadsNothingMoreThanTwice() {
        const Scratch scratch;
        saveRun(scratch / "tag", 3);
        for (const bool verify : {false, true}) {
            const OpenCheckpointPtr checkpoint = open(scratch / "tag");
            const int64_t before = bytesReadSoFar();
            for (int tensor = 0; tensor < kTensors; ++tensor)
                rowsOf(*checkpoint, tensor, {0, kRows}, {.verify = verify});
            QVERIFY(bytesReadSoFar() - before < 2 * kTensorBytes * kTensors);
        }
    }

    void aLoopOverAnExportIsHeldToItsReceipt() {
        const Scratch scratch;
        saveRun(scratch / "tag", 3);
        exportNow(scratch / "tag", {.destination = scratch / "out", .sync = false});
        flipBit(scratch / "out/model.safetensors", 100'000);
        const OpenCheckpointPtr checkpoint = open(scratch / "out");
        QVERIFY(refusalOf([&] {
            for (int tensor = 0; tensor < kTensors; ++tensor) rowsOf(*checkpoint, tensor);
        }));
    }

    void aPartIsHeldAgainstItsSixteenBitCopy() {
        const Scratch scratch;
        const SyntheticRun::MasterShard shard = saveRun(scratch / "tag", 2)[0];
        flipBit(shard.file, shard.bytes.first + 7 * kColumns * 4 + 3);  // in an exponent
        const OpenCheckpointPtr checkpoint = open(scratch / "tag");
        QCOMPARE(rowsOf(*checkpoint, 0, {8, 1})[0], noise(0)(8 * kColumns));
        QVERIFY(refusalOf([&] { rowsOf(*checkpoint, 0, {7, 1}); }));
    }

    void whatSurvivesOfALostRankCanBeRead() {
        const Scratch scratch;
        fs::remove(saveRun(scratch / "tag", 3)[1].file);
        const OpenCheckpointPtr checkpoint = open(scratch / "tag");
        QCOMPARE(rowsOf(*checkpoint, 2, {0, kRows / 2})[0], noise(2)(0));
        QVERIFY(codeOfReading(*checkpoint, {{{"2"}, DType::F32, kTensorBytes}}) == Code::MissingRank);
    }

    void aRequestThatDoesNotFitIsRefused() {
        const OpenCheckpointPtr checkpoint = open(realCheckpoint("z3-bf16-w3"));
        constexpr int64_t kElements = int64_t{53} * 13;
        const ValuesRequest weights{{"embed.weight"}, DType::F32, kElements * 4};
        QVERIFY(codeOfReading(*checkpoint, {{{"embed.weight"}, DType::F32, 4}}) == Code::BadUsage);
        QVERIFY(codeOfReading(*checkpoint, {{{"embed.weight"}, DType::I8, kElements}}) == Code::BadUsage);
        QVERIFY(codeOfReading(*checkpoint,
                              {weights, {{"embed.weight", State::ExpAvg}, DType::F32, weights.bytes}}) ==
                Code::BadUsage);
    }
};

const bool kReadValuesTest = addSuite<ReadValuesTest>(__FILE__);

}  // namespace lens::testing

#include "read_values_test.moc"
