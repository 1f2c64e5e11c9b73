#pragma once

#include "core/export/plan.h"

namespace lens {

/// Equal for two plans that write the same bytes from the same, unchanged inputs. It is what resuming stores.
std::string fingerprintOf(const ExportPlan& plan);

/// Whether a run that stored this fingerprint asked for its shards to be kept.
bool isKeptPlan(const std::string& fingerprint);

}  // namespace lens
