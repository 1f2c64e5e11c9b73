#pragma once

#include "core/base/job.h"
#include "core/values/host.h"
#include "core/values/shipment.h"

namespace lens {

/// The shipment's preview, with what it would do to the destination.
ExportPreview previewArrival(const Shipment& shipment, const ExportOptions& options);

/// Has the courier bring what is still lacking, reads every file back against the seal, and publishes them as
/// a local export would. What has come stays for the next try if the connection is lost, or with `resume`.
ExportReport receiveShipment(const Shipment& shipment, const ExportOptions& options, const Courier& courier,
                             Job& job, const Host& host);

}  // namespace lens
