// Resuming trusts no record of an earlier try. The receiver says what checksum each block of its files has
// now. The sender makes such a file once to learn which blocks differ, and if any do, once more to send them.
// So all proofs run every time, and a cut costs reading on the host, never sending again.

#include "core/export/sending.h"

#include <algorithm>

#include "core/base/checked.h"
#include "core/export/fingerprint.h"
#include "core/export/plan_receipt.h"
#include "core/export/preview.h"
#include "core/export/shard_writer.h"
#include "core/export/side_files.h"

namespace lens {
namespace {

using Bytes = std::span<const std::byte>;

void forEachPartOfBlock(int64_t offset, Bytes bytes,
                        const std::function<void(size_t block, int64_t offset, Bytes part)>& use) {
    constexpr int64_t kBlock = ShipmentWish::kBlockBytes;
    while (!bytes.empty()) {
        const int64_t count = std::min(std::ssize(bytes), kBlock - offset % kBlock);
        use(offset / kBlock, offset, bytes.first(count));
        offset += count;
        bytes = bytes.subspan(count);
    }
}

class Sender {
public:
    Sender(const ExportPlan& plan, const ShipmentWish& wish, const PartSink& sink, Job& job)
        : plan_(plan),
          wish_(wish),
          sink_(sink),
          job_(job),
          prover_(*plan.inputs.checkpoint, plan.evidence, plan.options, job),
          writer_(prover_, plan.options.overflow, job),
          crcs_(plan.shards.size()) {
        for (const Shard& shard : plan.shards) {
            shards_.push_back(&shard);
            lacking_.emplace_back(ceilDivide(shard.layout.fileBytes, ShipmentWish::kBlockBytes), true);
        }
    }

    Seal run() {
        const int64_t bytes = dataBytesOf(shards_);
        job_.expectLater(bytes);
        prover_.proveFirst(itemsOf(shards_));
        compareBegunShards();
        job_.expectLater(bytes / 50);  // the rest of the checksums
        if (!wish_.wantsOnlyTheSeal) {
            sendLackingBlocks();
            sendSideFiles();
        }
        plan_.inputs.verifyUnchanged();  // a file that was rewritten is not corrupt
        prover_.settleChecksums();
        plan_.inputs.verifyUnchanged();
        return seal();
    }

private:
    size_t indexOf(const Shard* shard) const { return shard - plan_.shards.data(); }

    void compareBegunShards() {
        std::vector<const Shard*> begun = shards_;
        std::erase_if(
            begun, [this](const Shard* shard) { return !wish_.wantsOnlyTheSeal && !isHeld(indexOf(shard)); });
        if (!begun.empty()) job_.beginPhase("Comparing with what has arrived", dataBytesOf(begun));
        for (const Shard* shard : begun) compare(indexOf(shard));
    }

    void sendLackingBlocks() {
        std::vector<const Shard*> due = shards_;
        std::erase_if(due, [this](const Shard* shard) {
            return std::ranges::count(lacking_[indexOf(shard)], true) == 0;
        });
        job_.beginPhase("Sending", dataBytesOf(due));
        for (const Shard* shard : due) send(indexOf(shard));
    }

    bool isHeld(size_t shard) const {
        return shard < wish_.heldBlocks.size() && wish_.heldBlocks[shard].size() == lacking_[shard].size();
    }

    void compare(size_t shard) {
        const int64_t fileBytes = shards_[shard]->layout.fileBytes;
        std::vector<uint32_t> blocks(lacking_[shard].size());
        const auto add = [&](size_t block, int64_t offset, Bytes part) {
            const uint32_t share = crc32Share(crc32Of(part), fileBytes - offset - std::ssize(part));
            const std::scoped_lock lock(mutex_);
            blocks[block] ^= share;
        };
        crcs_[shard] = writer_.produce(
            *shards_[shard], [&](int64_t offset, Bytes bytes) { forEachPartOfBlock(offset, bytes, add); });
        for (size_t block = 0; isHeld(shard) && block < blocks.size(); ++block)
            lacking_[shard][block] = blocks[block] != wish_.heldBlocks[shard][block];
    }

    void send(size_t shard) {
        if (shards_.size() > 1)
            job_.setActivity(fmt::format("Sending shard {} of {}", shard + 1, shards_.size()));
        const auto handOver = [&](size_t block, int64_t offset, Bytes part) {
            const std::scoped_lock lock(mutex_);
            if (lacking_[shard][block]) sink_(static_cast<int>(shard), offset, part);
        };
        crcs_[shard] = writer_.produce(*shards_[shard], [&](int64_t offset, Bytes bytes) {
            forEachPartOfBlock(offset, bytes, handOver);
        });
    }

    void sendSideFiles() {
        auto file = static_cast<int>(shards_.size());
        for (const SideFile& side : plan_.sideFiles) {
            const std::string content = contentOf(side);
            sink_(file++, 0, std::as_bytes(std::span(content)));
        }
    }

    Seal seal() const {
        Seal sealed{.crcs = crcs_,
                    .proofs = plan_.evidence.proofs(plan_.options.verify, prover_.failed()),
                    .warnings = writer_.warnings(plan_.options.dtype)};
        for (const SideFile& side : plan_.sideFiles) sealed.crcs.push_back(side.crc);
        if (plan_.hasReceipt()) sealed.receipt = formatReceipts({receiptOf(plan_, crcs_, sealed.proofs)});
        return sealed;
    }

    const ExportPlan& plan_;
    const ShipmentWish& wish_;
    const PartSink& sink_;
    Job& job_;
    Prover prover_;
    ShardWriter writer_;
    std::mutex mutex_;
    std::vector<const Shard*> shards_;
    std::vector<std::vector<bool>> lacking_;  // by shard and block
    std::vector<uint32_t> crcs_;
};

}  // namespace

ExportPlan planShipment(const CheckpointPtr& checkpoint, const ShipmentOrder& order, Job& job) {
    ExportOptions options = order.options;
    options.destination = order.destination;
    options.isForElsewhere = true;
    return planExport(checkpoint, std::move(options), job);
}

Shipment shipmentOf(const ExportPlan& plan) {
    Shipment shipment{.preview = previewOfContents(plan),
                      .shards = static_cast<int>(plan.shards.size()),
                      .isForDiffusers = plan.inputs.model.isDiffusers(),
                      .ties = plan.ties,
                      .fingerprint = fingerprintOf(plan)};
    shipment.preview.contents.folder.clear();
    for (const FileIdentity& file : Originals::of(plan).files)
        shipment.originals.push_back({file.bytes, file.modifiedNs});
    return shipment;
}

Seal sendShipment(const ExportPlan& plan, const ShipmentWish& wish, const PartSink& sink, Job& job) {
    if (fingerprintOf(plan) != wish.fingerprint)
        throw Error(Code::ChangedInput, "An input changed while the export began. Run it again.");
    return Sender(plan, wish, sink, job).run();
}

}  // namespace lens
