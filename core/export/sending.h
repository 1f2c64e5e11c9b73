#pragma once

#include "core/export/plan.h"
#include "core/values/shipment.h"

namespace lens {

ExportPlan planShipment(const CheckpointPtr& checkpoint, const ShipmentOrder& order, Job& job);

Shipment shipmentOf(const ExportPlan& plan);

/// Makes every byte under an export's proofs, and hands over those that the receiver lacks. Writes nothing.
Seal sendShipment(const ExportPlan& plan, const ShipmentWish& wish, const PartSink& sink, Job& job);

}  // namespace lens
