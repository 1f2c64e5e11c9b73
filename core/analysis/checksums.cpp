#include "core/analysis/checksums.h"

#include <fmt/format.h>

#include "core/analysis/scan.h"
#include "core/base/crc.h"
#include "core/model/nodes.h"

namespace lens {

std::vector<const Storage*> findCorruptStorages(const std::vector<const Storage*>& storages, Job& job) {
    std::vector<const Storage*> protectedOnes;
    std::vector<SourcePtr> asBytes;
    std::vector<ScanTarget> targets;
    for (const Storage* storage : storages) {
        if (!storage->crc()) continue;
        const StoragePtr borrowed(StoragePtr(), storage);
        protectedOnes.push_back(storage);
        asBytes.push_back(stored(StoredTensor::contiguous(borrowed, DType::U8, {storage->bytes()})));
        targets.push_back({asBytes.back().get()});
    }
    const auto checksums = scan<CrcSum>(targets, job, [&](const Piece& piece, WorkerBuffers& /*scratch*/) {
        const int64_t bytesAfter = protectedOnes[piece.target]->bytes() - piece.first - piece.elements.count;
        job.advance(piece.elements.count);
        return CrcSum{crc32Share(piece.elements.bytes(), bytesAfter)};
    });

    std::vector<const Storage*> corrupt;
    for (size_t i = 0; i < protectedOnes.size(); ++i) {
        if (protectedOnes[i]->crc() != checksums[i].crc) corrupt.push_back(protectedOnes[i]);
    }
    return corrupt;
}

Finding findingOfCorruption(const Storage& storage) {
    const fs::path& path = storage.file().path();
    return {Code::Checksum,
            fmt::format("{} is corrupt: its data ({}) does not match the checksum that was saved with it. "
                        "Copy it again, or use an earlier step.",
                        path.string(), storage.name()),
            path};
}

}  // namespace lens
