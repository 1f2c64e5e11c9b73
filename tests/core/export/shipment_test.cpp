#include "core/io/folder.h"
#include "core/io/text_file.h"
#include "core/service/site.h"
#include "tests/support/runs.h"

namespace lens::testing {

/// The two halves of an export between machines, with a courier that the test plays.
class ShipmentTest : public QObject {
    Q_OBJECT

    using Bytes = std::span<const std::byte>;

    struct Trip {
        Trip(const fs::path& checkpoint, const ExportOptions& wanted)
            : options(wanted), order{wanted, wanted.destination}, id(site->open(checkpoint, {}, job).id) {
            order.options.destination.clear();
            shipment = site->planShipment(id, order, job);
        }

        ExportReport run() {
            carried = 0;
            const Courier courier = [this](const ShipmentWish& wish, const PartSink& sink) {
                const PartSink onTheWay = [&](int file, int64_t offset, Bytes bytes) {
                    carried += std::ssize(bytes);
                    carry(sink, file, offset, bytes);
                };
                Seal seal = site->sendShipment(id, order, wish, onTheWay, job);
                editSeal(seal);
                return seal;
            };
            return site->receiveShipment(shipment, options, courier, job);
        }

        Code refusal() {
            return refusalOf([this] { run(); }).value().code;
        }

        void failAfter(int64_t most, Code code) {
            carry = [this, most, code](const PartSink& sink, int file, int64_t offset, Bytes bytes) {
                if (carried > most) throw Error(code, "cut");
                sink(file, offset, bytes);
            };
        }

        SitePtr site = makeLocalSite({});
        Job job;
        ExportOptions options;
        ShipmentOrder order;
        CheckpointId id;
        Shipment shipment;
        int64_t carried = 0;
        std::function<void(const PartSink&, int, int64_t, Bytes)> carry = [](const PartSink& sink,
                                                                             auto... part) { sink(part...); };
        std::function<void(Seal&)> editSeal = [](Seal& /*seal*/) {};
    };

    static Snapshot localExport(const fs::path& checkpoint, ExportOptions options) {
        const Scratch scratch;
        options.destination = scratch / "out";
        exportNow(checkpoint, options);
        return snapshotOf(scratch / "out");
    }

    const fs::path llama_ = realCheckpoint("llama-z3-bf16-w2");

private slots:
    void everyPackageArrivesAsItWouldBeWritten() {
        const std::vector<std::pair<fs::path, ExportOptions>> cases{
            {llama_,
             {.destination = "out", .dtype = DType::BF16, .format = "safetensors", .maxShardBytes = 20'000}},
            {llama_,
             {.destination = "out",
              .dtype = DType::BF16,
              .scaling = Scaling::PerChannel,
              .modelFolder = true}},
            {llama_, {.destination = "out", .format = "bin", .verify = true}},
            {llama_, {.destination = "out/one.safetensors"}},
            {llama_, {.destination = "out", .format = "bin", .isDropIn = true}},
            {realCheckpoint("trainer-qwen2-z3-w2"), {.destination = "out", .modelFolder = true}},
            {realCheckpoint("trainer-qwen2-z3-w2"), {.destination = "out", .format = "universal"}},
            {realCheckpoint("llama-z3-bf16-w2-lora"), {.destination = "out", .lora = LoraMode::Adapter}},
            {testData("frameworks/lightning-ema-state-z2/checkpoints"),
             {.destination = "out/m.ckpt", .format = "lightning"}}};
        for (auto [checkpoint, options] : cases) {
            const Scratch scratch;
            options.destination = scratch / options.destination;
            exportNow(checkpoint, options);
            const Snapshot written = snapshotOf(scratch / "out");
            fs::remove_all(scratch / "out");

            Trip trip(checkpoint, options);
            QVERIFY(!trip.site->previewArrival(trip.shipment, options, trip.job).obstacle);
            QVERIFY(!fs::exists(scratch / "out"));
            trip.run();
            QVERIFY2(snapshotOf(scratch / "out") == written, checkpoint.c_str());
        }
    }

    void itGoesOnWithinAShardWhereItWasCut() {
        const Scratch scratch;
        const fs::path run = saveLargeRun(scratch / "run/tag");
        Trip first(run, {scratch / "out"});
        first.failAfter(9'000'000, Code::NoConnection);
        QVERIFY(first.refusal() == Code::NoConnection);
        QVERIFY(listFolder(scratch / "out") == std::vector<std::string>{".shardlens-staging"});

        Trip second(run, {scratch / "out"});
        QVERIFY(second.run().result.bytesKept > 3'000'000 && second.carried < 9'000'000);
        QVERIFY(snapshotOf(scratch / "out") == localExport(run, {}));
    }

    void anyOtherFailureLeavesNothingUnlessAsked() {
        const Scratch scratch;
        for (const bool resume : {false, true}) {
            Trip trip(llama_, {.destination = scratch / "out", .resume = resume});
            trip.failAfter(20'000, Code::ChangedInput);
            QVERIFY(trip.refusal() == Code::ChangedInput);
            QCOMPARE(fs::exists(scratch / "out"), resume);
        }
    }

    void aBitThatFlipsOnTheWayIsCaughtAndFetchedAlone() {
        const Scratch scratch;
        const fs::path run = saveLargeRun(scratch / "run/tag");
        Trip first(run, {scratch / "out"});
        first.carry = [](const PartSink& sink, int file, int64_t offset, Bytes bytes) {
            std::vector copy(bytes.begin(), bytes.end());
            if (offset == 5 * ShipmentWish::kBlockBytes) copy[0] ^= std::byte{1};
            sink(file, offset, copy);
        };
        QVERIFY(first.refusal() == Code::ReadBack && !fs::exists(scratch / "out/model.safetensors"));

        Trip second(run, {scratch / "out"});
        second.run();
        QCOMPARE(second.carried, ShipmentWish::kBlockBytes);
        QVERIFY(snapshotOf(scratch / "out") == localExport(run, {}));
    }

    void aCorruptInputIsFoundAlsoWhenItsBytesHaveArrived() {
        const Scratch scratch;
        const auto masters =
            SyntheticRun{.groups = {{{"w", {300, 300}, noise(1)}}}}.save(scratch / "run/tag");
        flipBit(masters[1].file, masters[1].bytes.first + 400);
        Trip first(scratch / "run/tag",
                   {.destination = scratch / "out", .allowDamage = true, .resume = true});
        first.editSeal = [](Seal& /*seal*/) { throw Error(Code::NoConnection, "cut"); };
        QVERIFY(first.refusal() == Code::NoConnection);

        Trip second(scratch / "run/tag", {scratch / "out"});
        QVERIFY(second.refusal() == Code::Checksum && second.carried == 0);
        QVERIFY(!fs::exists(scratch / "out/model.safetensors"));
    }

    void anEarlierExportIsReplacedWholeAndOnlyWithConsent() {
        const Scratch scratch;
        exportNow(llama_, {.destination = scratch / "out", .format = "bin", .maxShardBytes = 20'000});
        const Snapshot before = snapshotOf(scratch / "out");
        Trip unasked(llama_, {scratch / "out"});
        QVERIFY(unasked.refusal() == Code::WouldReplace && unasked.carried == 0);
        QVERIFY(snapshotOf(scratch / "out") == before);
        Trip(llama_, {.destination = scratch / "out", .overwrite = true}).run();
        QVERIFY(snapshotOf(scratch / "out") == localExport(llama_, {}));
    }

    void anInputOnASharedDiskIsNeverReplaced() {
        const Scratch scratch;
        exportNow(llama_, {scratch / "model"});
        const Snapshot before = snapshotOf(scratch / "model");
        Trip trip(scratch / "model",
                  {.destination = scratch / "model", .dtype = DType::BF16, .overwrite = true});
        QVERIFY(trip.refusal() == Code::BadDestination && snapshotOf(scratch / "model") == before);

        // As the receiver would see it through sshfs.
        const fs::path weights = scratch / "model/model.safetensors";
        fs::last_write_time(weights, std::chrono::floor<std::chrono::seconds>(fs::last_write_time(weights)));
        QVERIFY(trip.refusal() == Code::BadDestination);
    }

    void aStepThatIsThereIsSkippedUnlessItsBytesDiffer() {
        const Scratch scratch;
        Trip trip(llama_, {.destination = scratch / "out", .isOneOfSteps = true});
        trip.run();
        QVERIFY(trip.run().result.outcome == ExportResult::Outcome::AlreadyPublished && trip.carried == 0);
        flipBit(scratch / "out/model.safetensors", 9000);
        QVERIFY(trip.refusal() == Code::WouldReplace);
    }

    void aSenderCannotNameAFileOutsideTheFolder() {
        const Scratch scratch;
        for (const std::string& name : std::vector<std::string>{
                 "../stolen", (scratch / "stolen").string(), "a/../../stolen", "link/stolen", "..", "",
                 ".bashrc", ".shardlens-staging/plan", "model.safetensors", std::string("a\0b", 3),
                 std::string(kReceiptFile)}) {
            Trip trip(llama_, {.destination = scratch / "out", .overwrite = true});
            auto& files = trip.shipment.preview.contents.files;
            files.insert(files.begin() + 1, {name, 1});
            QVERIFY2(trip.refusal() == Code::BadAnswer, name.c_str());
        }
        Trip single(llama_, {.destination = scratch / "one.safetensors", .overwrite = true});
        single.shipment.preview.contents.files[0].name = single.shipment.preview.contents.entryFile =
            "notes.txt";
        QVERIFY(single.refusal() == Code::BadAnswer && listFolder(scratch / "").empty());

        fs::create_directories(scratch / "out");
        fs::create_directory_symlink(scratch / "", scratch / "out/additional_chat_templates");
        Trip linked(llama_, {scratch / "out"});
        auto& files = linked.shipment.preview.contents.files;
        files.insert(files.begin() + 1, {"additional_chat_templates/stolen", 0});
        QVERIFY(linked.refusal() == Code::BadDestination);
    }

    void aSenderCannotGoPastItsFilesOrItsSeal() {
        const Scratch scratch;
        for (const auto& [file, shift] :
             std::vector<std::pair<int, int64_t>>{{-1, 0}, {1, 0}, {0, -1}, {0, 1}}) {
            Trip trip(llama_, {scratch / "out"});
            trip.carry = [file = file, shift = shift](const PartSink& sink, int /*own*/, int64_t offset,
                                                      Bytes bytes) { sink(file, offset + shift, bytes); };
            QVERIFY(trip.refusal() == Code::BadAnswer);
        }
        const std::vector<std::function<void(Seal&)>> edits{
            [](Seal& seal) { seal.crcs.clear(); }, [](Seal& seal) { seal.receipt = "{}"; },
            [](Seal& seal) { seal.receipt.replace(seal.receipt.find("model.safe"), 5, "other"); },
            [](Seal& seal) { seal.proofs[0].outcome = Proof::Outcome::Failed; }};
        for (const auto& edit : edits) {
            Trip trip(llama_, {scratch / "out"});
            trip.editSeal = edit;
            QVERIFY(trip.refusal() == Code::BadAnswer && !fs::exists(scratch / "out"));
        }
    }
};

const bool kShipmentTest = addSuite<ShipmentTest>(__FILE__);

}  // namespace lens::testing

#include "shipment_test.moc"
