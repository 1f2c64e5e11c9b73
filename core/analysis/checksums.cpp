#include "core/analysis/checksums.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "core/base/buffer.h"
#include "core/base/checked.h"
#include "core/base/crc.h"
#include "core/base/limits.h"

namespace lens {

std::vector<const Storage*> findCorruptStorages(const std::vector<const Storage*>& storages, Job& job) {
    std::vector<int64_t> firstChunks{0};
    for (const Storage* storage : storages) {
        firstChunks.push_back(firstChunks.back() +
                              (storage->crc() ? ceilDivide(storage->bytes(), limits::kMiB) : 0));
    }
    std::vector<std::atomic<uint32_t>> crcs(storages.size());
    std::vector<Buffer> buffers(job.threads());
    job.parallelFor(firstChunks.back(), [&](int64_t chunk, int worker) {
        const int64_t index = std::ranges::upper_bound(firstChunks, chunk) - firstChunks.begin() - 1;
        const Storage& storage = *storages[index];
        const int64_t start = (chunk - firstChunks[index]) * limits::kMiB;
        const auto bytes = buffers[worker].take(std::min(limits::kMiB, storage.bytes() - start));
        storage.file().read(storage.offset() + start, bytes);
        crcs[index] ^= crc32Share(bytes, storage.bytes() - start - std::ssize(bytes));
        job.advance(std::ssize(bytes));
    });

    std::vector<const Storage*> corrupt;
    for (size_t i = 0; i < storages.size(); ++i) {
        if (storages[i]->crc() && *storages[i]->crc() != crcs[i]) corrupt.push_back(storages[i]);
    }
    return corrupt;
}

std::string describeCorruption(const Storage& storage) {
    return fmt::format(
        "{} is corrupt: its data ({}) does not match the checksum that was saved with it. Copy it again, or "
        "use an earlier step.",
        storage.file().path().string(), storage.name());
}

}  // namespace lens
