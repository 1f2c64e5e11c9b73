#pragma once

#include "core/service/service.h"
#include "core/values/shipment.h"

namespace lens {

/// The service of one machine. Its further questions are for work whose result goes to another machine, and
/// no front end asks them.
class Site : public Service {
public:
    /// What `saveValues` would write to a file of that name.
    virtual void streamValues(const Subject& subject, int64_t sheet, const std::string& fileName,
                              const std::function<void(std::string_view)>& append, Job& job) = 0;

    /// The sending half of an export.
    virtual Shipment planShipment(CheckpointId id, const ShipmentOrder& order, Job& job) = 0;
    virtual Seal sendShipment(CheckpointId id, const ShipmentOrder& order, const ShipmentWish& wish,
                              const PartSink& sink, Job& job) = 0;

    /// The receiving half.
    virtual ExportPreview previewArrival(const Shipment& shipment, const ExportOptions& options,
                                         Job& job) = 0;
    virtual ExportReport receiveShipment(const Shipment& shipment, const ExportOptions& options,
                                         const Courier& courier, Job& job) = 0;
};

using SitePtr = std::shared_ptr<Site>;

SitePtr makeLocalSite(Host host);

}  // namespace lens
