#pragma once

#include "core/export/originals.h"
#include "core/formats/receipt.h"
#include "core/values/shipment.h"

namespace lens {

/// Where a shipment's files go. The sender is not trusted: the folder, the package, and with it what may be
/// replaced, follow from the receiver's own options. Its shards and side files have names and sizes only.
struct ArrivalPlan : Placement {
    /// Throws if the destination does not go with the options, or the shipment has files that no export has.
    static ArrivalPlan of(const Shipment& shipment, ExportOptions options);

    /// The seal's receipt, if the package has one. Throws unless the seal is of these very files.
    std::optional<Receipt> receiptIn(const Seal& seal) const;

    std::vector<ExportContents::File> files;  // all but the receipt
    FindOriginals findOriginals;
};

}  // namespace lens
