#pragma once

#include "core/base/job.h"
#include "core/service/local/checksum_schedule.h"

namespace lens {

/// An export into memory. See `Service::readValues`.
Findings readProvenValues(const Checkpoint& checkpoint, ChecksumSchedule& schedule,
                          const std::vector<ValuesRequest>& requests, const ReadOptions& options,
                          const ValuesSink& sink, Job& job);

}  // namespace lens
