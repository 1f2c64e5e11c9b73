#pragma once

#include "core/model/checkpoint.h"
#include "core/service/service.h"

namespace lens {

/// An export into memory. See `Service::readValues`.
Findings readIntoMemory(const Checkpoint& checkpoint, const std::vector<ValuesRequest>& requests, Job& job);

}  // namespace lens
