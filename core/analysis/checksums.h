#pragma once

#include <vector>

#include "core/base/finding.h"
#include "core/base/job.h"
#include "core/formats/storage.h"

namespace lens {

/// Those whose bytes do not match the CRC that was saved with them. Storages without one pass.
std::vector<const Storage*> findCorruptStorages(const std::vector<const Storage*>& storages, Job& job);

Finding findingOfCorruption(const Storage& storage);

}  // namespace lens
