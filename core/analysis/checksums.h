#pragma once

#include <optional>
#include <vector>

#include "core/base/finding.h"
#include "core/base/job.h"
#include "core/formats/storage.h"

namespace lens {

struct StorageBytes {
    const Storage* storage = nullptr;
    Range range;
};

/// Reads them, and gives each one's share in the CRC of its storage.
std::vector<uint32_t> crcSharesOf(const std::vector<StorageBytes>& wanted, Job& job);

/// Those whose bytes do not match the CRC that was saved with them. Storages without one pass.
std::vector<const Storage*> findCorruptStorages(const std::vector<const Storage*>& storages, Job& job);

Finding findingOfCorruption(const Storage& storage);

/// All of a file as one storage, with the CRC that a receipt gives it.
StoragePtr wholeFileStorage(InputFilePtr file, std::optional<uint32_t> crc = {});

uint32_t crcOfFile(const fs::path& path, Job& job);

/// For a file that does not match the receipt beside it.
Finding findingOfChangedExport(const fs::path& file);

}  // namespace lens
