#pragma once

#include "core/remote/client/sites.h"

namespace lens::remote {

/// An export whose checkpoint and destination are on different machines, either of which may be this one.
class Shipping {
public:
    /// Has the sender plan it.
    Shipping(Sites& sites, CheckpointId checkpoint, const ExportOptions& options, Job& job);

    const Findings& findings() const { return shipment_.preview.findings; }
    ExportPreview preview();
    ExportReport run();

private:
    CheckpointId checkpoint_;
    Job& job_;
    SitePtr sender_;
    SitePtr receiver_;
    ShipmentOrder order_;
    ExportOptions receiversOptions_;  // with none of the sender's paths
    Shipment shipment_;
};

}  // namespace lens::remote
