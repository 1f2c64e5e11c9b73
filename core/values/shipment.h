// An export that is made on one machine and published on another.

#pragma once

#include <functional>
#include <span>

#include "core/values/export_options.h"
#include "core/values/export_report.h"

namespace lens {

struct ShipmentOrder {
    ExportOptions options;    // with no destination
    std::string destination;  // as the receiving machine spells it
};

/// What the sender would send. Files go by their places in the preview, where the shards are first.
struct Shipment {
    /// An input, as another machine on the same disk would see it.
    struct Original {
        int64_t bytes = 0;
        int64_t modifiedNs = 0;
    };

    ExportPreview preview;  // which says nothing yet of the destination
    int shards = 0;
    bool isForDiffusers = false;
    std::vector<ExportedTie> ties;
    std::vector<Original> originals;
    std::string fingerprint;
};

/// What the receiver asks for.
struct ShipmentWish {
    static constexpr int64_t kBlockBytes = 1 << 20;

    std::string fingerprint;
    bool wantsOnlyTheSeal = false;
    /// For each shard that it has begun, every block's share in the file's CRC. Those that are right stay.
    std::vector<std::vector<uint32_t>> heldBlocks;
};

/// What ends a shipment, once all its proofs have run.
struct Seal {
    std::vector<uint32_t> crcs;  // of each file but the receipt
    std::string receipt;
    std::vector<Proof> proofs;
    Findings warnings;
};

/// Takes some bytes of a file, one call at a time.
using PartSink = std::function<void(int file, int64_t offset, std::span<const std::byte> bytes)>;

/// How the receiver reaches the sender.
using Courier = std::function<Seal(const ShipmentWish& wish, const PartSink& sink)>;

}  // namespace lens
