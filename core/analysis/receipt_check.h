#pragma once

#include <set>

#include "core/base/job.h"
#include "core/formats/receipt.h"
#include "core/model/checkpoint.h"

namespace lens {

struct ReceiptVerdict {
    Findings findings;
    std::set<fs::path> covered;  // files that the receipt has a checksum for
};

/// Holds every file of an export against its receipt. That is the one in the folder that the user named, or
/// else one beside the checkpoint that lists it.
ReceiptVerdict checkAgainstReceipt(const Checkpoint& checkpoint, Job& job);

/// For a receipt in that folder that has a failed proof.
Finding findingOfExportedDamage(const Receipt& receipt, const fs::path& folder);

}  // namespace lens
