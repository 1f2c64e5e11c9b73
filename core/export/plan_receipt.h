#pragma once

#include "core/export/plan.h"
#include "core/formats/receipt.h"

namespace lens {

/// The plan's receipt, given each shard's CRC. It depends on nothing but the inputs and the options.
Receipt receiptOf(const ExportPlan& plan, const std::vector<uint32_t>& crcs, std::vector<Proof> proofs);

/// The text for the destination: with the receipt of an export of the other kind, if the folder holds one.
std::string receiptFileFor(const Placement& plan, Receipt receipt);

/// Whether a receipt is of the same inputs and options, with the same files but for the shards' CRCs.
bool isReceiptOf(const Receipt& receipt, const ExportPlan& plan);

}  // namespace lens
