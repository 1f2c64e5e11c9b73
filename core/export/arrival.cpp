#include "core/export/arrival.h"

#include <algorithm>

#include "core/analysis/checksums.h"
#include "core/base/error.h"
#include "core/export/arrival_plan.h"
#include "core/export/destination.h"
#include "core/export/fingerprint.h"
#include "core/export/plan_receipt.h"
#include "core/export/preview.h"
#include "core/export/staging.h"
#include "core/io/folder.h"

namespace lens {
namespace {

int64_t bytesOfFiles(const ArrivalPlan& plan) {
    return ExportContents{.files = plan.files}.totalBytes();
}

std::vector<uint32_t> blocksOf(const fs::path& path, Job& job) {
    const StoragePtr file = wholeFileStorage(openInput(path));
    std::vector<StorageBytes> blocks;
    for (int64_t first = 0; first < file->bytes(); first += ShipmentWish::kBlockBytes)
        blocks.push_back({file.get(), clampedTo({first, ShipmentWish::kBlockBytes}, file->bytes())});
    return crcSharesOf(blocks, job);
}

bool hasReceiptLike(const Receipt& wanted, const ArrivalPlan& plan) {
    return std::ranges::any_of(usableReceiptsIn(plan.target.folder), [&](const Receipt& found) {
        const bool provesEnough = (areVerified(found.proofs) || !plan.options.verify) &&
                                  (!anyFailed(found.proofs) || plan.options.allowDamage);
        return provesEnough && found.kind == wanted.kind && found.source == wanted.source &&
               found.options == wanted.options && found.files == wanted.files;
    });
}

/// Whether the destination holds this very export. No weights travel to find that out.
bool hasArrivedBefore(const ArrivalPlan& plan, const Shipment& shipment, const Courier& courier, Job& job) {
    const fs::path& folder = plan.target.folder;
    if (!std::ranges::all_of(plan.files,
                             [&](const auto& file) { return hasSize(folder / file.name, file.bytes); }))
        return false;
    const Seal seal = courier({.fingerprint = shipment.fingerprint, .wantsOnlyTheSeal = true},
                              [](int /*file*/, int64_t /*offset*/, std::span<const std::byte> /*bytes*/) {});
    if (const auto receipt = plan.receiptIn(seal); receipt && !hasReceiptLike(*receipt, plan)) return false;
    job.beginPhase("Comparing with the existing export", bytesOfFiles(plan));
    for (size_t file = 0; file < plan.files.size(); ++file) {
        if (crcOfFile(folder / plan.files[file].name, job) != seal.crcs[file]) return false;
    }
    return true;
}

/// Unlike a local export's, these files grow in the staging folder's "new", and none counts as whole until it
/// has been read back.
class Arrival {
public:
    Arrival(const ArrivalPlan& plan, const Shipment& shipment, Job& job, const Host& host)
        : plan_(plan),
          job_(job),
          staging_(plan, fingerprintOfArrival(shipment.fingerprint), job, host),
          wish_{.fingerprint = shipment.fingerprint} {}

    ExportResult run(const Courier& courier, bool keepsAfterAnyFailure) {
        staging_.enter();
        takeUp();
        try {
            surveyHeldShards();
            const Seal seal = courier(wish_, std::bind_front(&Arrival::take, this));
            closeFile();
            const std::optional<Receipt> receipt = plan_.receiptIn(seal);
            readBack(seal);
            publish(receipt);
            result_.proofs = seal.proofs;
            result_.findings.insert(result_.findings.begin(), seal.warnings.begin(), seal.warnings.end());
        } catch (const std::exception& failure) {
            const Code code = findingOf(failure).code;
            if (!keepsAfterAnyFailure && code != Code::NoConnection && code != Code::ReadBack)
                staging_.keepNothing();
            throw;
        }
        return std::move(result_);
    }

private:
    fs::path pathOf(size_t file) const { return staging_.finishedPath(plan_.files[file].name); }

    void takeUp() {
        const auto turn = staging_.takeTurn();
        requireConsent(plan_, planReplacement(plan_, plan_.findOriginals));
        if (staging_.begun() == Staging::Begun::ThisExport) {
            staging_.join();
        } else {
            staging_.beginAfresh();
        }
    }

    void surveyHeldShards() {
        std::vector<size_t> held;
        for (size_t file = 0; file < plan_.files.size(); ++file) {
            if (file < plan_.shards.size() && hasSize(pathOf(file), plan_.files[file].bytes)) {
                held.push_back(file);
                result_.bytesKept += plan_.files[file].bytes;
            } else {
                removeTree(pathOf(file));
            }
        }
        requireFreeSpace(plan_.target.folder, bytesOfFiles(plan_) - result_.bytesKept);
        if (!held.empty()) job_.beginPhase("Reading what has arrived", result_.bytesKept);
        wish_.heldBlocks.resize(plan_.shards.size());
        for (const size_t shard : held) wish_.heldBlocks[shard] = blocksOf(pathOf(shard), job_);
        result_.shardsWritten = std::ssize(plan_.shards);
    }

    void take(int file, int64_t offset, std::span<const std::byte> bytes) {
        const bool fits = file >= 0 && file < std::ssize(plan_.files) && offset >= 0 &&
                          offset <= plan_.files[file].bytes - std::ssize(bytes);
        if (!fits)
            throw Error(Code::BadAnswer,
                        "The other machine sent bytes that lie in none of the export's files.");
        if (!file_ || file != openFile_) openFile(file);
        file_->write(offset, bytes);
        if (file < std::ssize(plan_.shards) && !wish_.heldBlocks[file].empty())
            result_.bytesKept -= std::ssize(bytes);
    }

    void openFile(int file) {
        closeFile();
        file_.emplace(pathOf(file), plan_.files[file].bytes, staging_.durability(),
                      OutputFile::Earlier::Kept);
        openFile_ = file;
    }

    void closeFile() {
        if (file_) file_->finish();
        file_.reset();
    }

    void readBack(const Seal& seal) {
        job_.beginPhase("Proving what has arrived", bytesOfFiles(plan_));
        for (int file = 0; file < std::ssize(plan_.files); ++file) {
            // This flushes what an earlier try wrote, and makes an empty file.
            openFile(file);
            closeFile();
            dropFromCache(pathOf(file));
            if (crcOfFile(pathOf(file), job_) == seal.crcs[file]) continue;
            throw Error(
                Code::ReadBack,
                "{} did not arrive as it was sent: the connection, a disk or the memory is faulty. Export "
                "again, which fetches only what is wrong.",
                (plan_.target.folder / plan_.files[file].name).string());
        }
    }

    void publish(const std::optional<Receipt>& receipt) {
        const auto turn = staging_.takeTurn();
        if (staging_.wasTakenAway()) {
            throw Error(Code::OtherExport, "Another export took {} meanwhile. Run this one again, alone.",
                        plan_.target.folder.string());
        }
        job_.setActivity("Putting the files in place");
        if (receipt) {
            writeWholeFile(staging_.finishedPath(std::string(kReceiptFile)), receiptFileFor(plan_, *receipt),
                           staging_.durability());
        }
        const Replacement replacement = staging_.publish(plan_.findOriginals);
        result_.replaced = replacement.replaced;
        result_.findings = replacement.warnings;
    }

    const ArrivalPlan& plan_;
    Job& job_;
    Staging staging_;
    ShipmentWish wish_;
    std::optional<OutputFile> file_;
    int openFile_ = 0;
    ExportResult result_;
};

}  // namespace

ExportPreview previewArrival(const Shipment& shipment, const ExportOptions& options) {
    const ArrivalPlan plan = ArrivalPlan::of(shipment, options);
    ExportPreview preview = shipment.preview;
    preview.contents.folder = plan.target.folder;
    previewDestination(plan, plan.findOriginals, preview);
    return preview;
}

ExportReport receiveShipment(const Shipment& shipment, const ExportOptions& options, const Courier& courier,
                             Job& job, const Host& host) {
    const auto start = std::chrono::steady_clock::now();
    const ArrivalPlan plan = ArrivalPlan::of(shipment, options);
    planReplacement(plan, plan.findOriginals);  // refuses a hopeless destination before anything is created
    ExportReport report{.contents = shipment.preview.contents, .ties = shipment.ties};
    report.contents.folder = plan.target.folder;
    if (options.isOneOfSteps && hasArrivedBefore(plan, shipment, courier, job)) {
        report.result.outcome = ExportResult::Outcome::AlreadyPublished;
        return report;
    }
    report.result = Arrival(plan, shipment, job, host).run(courier, options.resume);
    report.result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return report;
}

}  // namespace lens
