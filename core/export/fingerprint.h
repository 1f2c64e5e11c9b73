#pragma once

#include "core/export/plan.h"

namespace lens {

/// Equal for two plans that write the same bytes from the same, unchanged inputs. It is what resuming stores.
std::string fingerprintOf(const ExportPlan& plan);

/// What version 1 of the resume state stored for this plan. It does not tell which arithmetic a merge used.
std::string firstVersionFingerprintOf(const ExportPlan& plan);

/// For the files that have come so far of an export on another machine, whose plan has that fingerprint.
std::string fingerprintOfArrival(const std::string& ofPlan);

/// Whether a run that stored this fingerprint, of any version, asked for its shards to be kept.
bool isKeptPlan(const std::string& fingerprint);

}  // namespace lens
