#include "core/analysis/checksums.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/scan.h"
#include "core/base/crc.h"
#include "core/model/nodes.h"
#include "core/values/proof.h"

namespace lens {

std::vector<uint32_t> crcSharesOf(const std::vector<StorageBytes>& wanted, Job& job) {
    std::vector<SourcePtr> sources;
    std::vector<ScanTarget> targets;
    for (const auto& [storage, range] : wanted) {
        const StoragePtr borrowed(StoragePtr(), storage);
        sources.push_back(stored({borrowed, DType::U8, {range.count}, {1}, range.first}));
        targets.push_back({sources.back().get()});
    }
    const auto sums = scan<CrcSum>(targets, job, [&](const Piece& piece, WorkerBuffers& /*scratch*/) {
        const auto& [storage, range] = wanted[piece.target];
        const int64_t bytesAfter = storage->bytes() - range.first - piece.first - piece.elements.count;
        job.advance(piece.elements.count);
        return CrcSum{crc32Share(crc32Of(piece.elements.bytes()), bytesAfter)};
    });
    std::vector<uint32_t> shares(sums.size());
    std::ranges::transform(sums, shares.begin(), &CrcSum::crc);
    return shares;
}

std::vector<const Storage*> findCorruptStorages(const std::vector<const Storage*>& storages, Job& job) {
    std::vector<StorageBytes> wholes;
    for (const Storage* storage : storages) {
        if (storage->crc()) wholes.push_back({storage, {0, storage->bytes()}});
    }
    const std::vector<uint32_t> crcs = crcSharesOf(wholes, job);
    std::vector<const Storage*> corrupt;
    for (size_t i = 0; i < wholes.size(); ++i) {
        if (wholes[i].storage->crc() != crcs[i]) corrupt.push_back(wholes[i].storage);
    }
    return corrupt;
}

Finding findingOfCorruption(const Storage& storage) {
    const fs::path& path = storage.file().path();
    if (storage.bytes() == storage.file().size()) return findingOfChangedExport(path);
    return {Code::Checksum,
            fmt::format("{} is corrupt: its data ({}) does not match the checksum that was saved with it. "
                        "Copy it again, or use an earlier step.",
                        path.string(), storage.name()),
            path};
}

StoragePtr wholeFileStorage(InputFilePtr file, std::optional<uint32_t> crc) {
    const int64_t bytes = file->size();
    return std::make_shared<const Storage>(std::move(file), "", bytes, crc, [](const Storage&) { return 0; });
}

uint32_t crcOfFile(const fs::path& path, Job& job) {
    const StoragePtr whole = wholeFileStorage(openInput(path));
    return crcSharesOf({{whole.get(), {0, whole->bytes()}}}, job)[0];
}

Finding findingOfChangedExport(const fs::path& file) {
    return {Code::Checksum,
            fmt::format(
                "{} does not match its checksum in {}: it was damaged or changed after the export. Copy or "
                "export it again; if you changed it on purpose, remove the receipt.",
                file.string(), kReceiptFile),
            file};
}

}  // namespace lens
