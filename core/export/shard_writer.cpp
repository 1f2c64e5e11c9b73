#include "core/export/shard_writer.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "core/base/buffer.h"
#include "core/base/checked.h"
#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/numeric/cast.h"

namespace lens {
namespace {

constexpr int64_t kPieceElements = int64_t{1} << 18;
constexpr int64_t kPieceAlignment = 64;

struct Piece {
    size_t tensor = 0;
    Range elements;
};

/// A shard's pieces, grouped into windows that are read in one batch. Keeps only where each window starts.
class Windows {
public:
    Windows(const Shard& shard, int64_t windowBytes) : shard_(shard) {
        int64_t filled = windowBytes;
        for (Piece piece = pieceAt(0, 0); piece.tensor < shard.items.size(); piece = after(piece)) {
            const int64_t bytes = bufferBytes(piece);
            if (filled + bytes > windowBytes) {
                starts_.push_back(piece);
                filled = 0;
            }
            filled += bytes;
        }
    }

    int64_t count() const { return std::ssize(starts_); }

    std::vector<Piece> piecesOf(int64_t window) const {
        const Piece end = window + 1 < count() ? starts_[window + 1] : Piece{shard_.items.size()};
        std::vector<Piece> pieces;
        for (Piece piece = starts_[window];
             piece.tensor != end.tensor || piece.elements.first != end.elements.first; piece = after(piece)) {
            pieces.push_back(piece);
        }
        return pieces;
    }

    int64_t bufferBytes(const Piece& piece) const {
        return roundUp(piece.elements.count * sizeOf(shard_.items[piece.tensor].source->dtype()),
                       kPieceAlignment);
    }

private:
    Piece pieceAt(size_t tensor, int64_t first) const {
        for (; tensor < shard_.items.size(); ++tensor, first = 0) {
            const int64_t left = shard_.items[tensor].source->count() - first;
            if (left > 0) return {tensor, {first, std::min(left, kPieceElements)}};
        }
        return {tensor};
    }
    Piece after(const Piece& piece) const { return pieceAt(piece.tensor, piece.elements.end()); }

    const Shard& shard_;
    std::vector<Piece> starts_;
};

/// With many ranks a small tensor is a sliver of each file, so a window must span enough tensors for the
/// slivers to join into reads that are worth a system call.
int64_t windowBytesFor(const Checkpoint& checkpoint, int threads) {
    constexpr int64_t kWorthARead = 32 << 10;
    const int64_t affordable = std::clamp(96 * limits::kMiB / threads, limits::kMiB, 32 * limits::kMiB);
    return std::clamp(checkpoint.stage == 3 ? checkpoint.grid.data * kWorthARead : 0, limits::kMiB,
                      affordable);
}

struct WorkerMemory {
    Buffer input;
    Buffer output;
    ReadBatch batch;
};

struct Mismatch : std::exception {};

}  // namespace

void ShardWriter::write(const Shard& shard, const fs::path& path, Durability durability) {
    OutputFile file(path, shard.layout.fileBytes, durability);
    produce(shard, [&](int64_t offset, std::span<const std::byte> bytes) { file.write(offset, bytes); });
    file.finish();
}

bool ShardWriter::matches(const Shard& shard, const fs::path& path) {
    const InputFile file(path);
    if (file.size() != shard.layout.fileBytes) return false;
    try {
        produce(shard, [&](int64_t offset, std::span<const std::byte> bytes) {
            thread_local Buffer buffer;
            const auto found = buffer.take(std::ssize(bytes));
            file.read(offset, found);
            if (!bytes.empty() && std::memcmp(found.data(), bytes.data(), bytes.size()) != 0)
                throw Mismatch();
        });
    } catch (const Mismatch&) {
        return false;
    }
    return true;
}

void ShardWriter::produce(const Shard& shard, const Sink& sink) {
    const Windows windows(shard, windowBytesFor(*plan_.checkpoint, job_.threads()));
    std::vector<WorkerMemory> memories(job_.threads());
    std::vector<std::atomic<uint32_t>> crcs(shard.items.size());

    job_.parallelFor(windows.count(), [&](int64_t window, int worker) {
        WorkerMemory& memory = memories[worker];
        const std::vector<Piece> pieces = windows.piecesOf(window);
        std::vector<int64_t> offsets{0};
        for (const Piece& piece : pieces) offsets.push_back(offsets.back() + windows.bufferBytes(piece));
        std::byte* input = memory.input.take(offsets.back()).data();
        for (size_t i = 0; i < pieces.size(); ++i) {
            job_.throwIfCancelled();
            shard.items[pieces[i].tensor].source->gather(pieces[i].elements, input + offsets[i],
                                                         memory.batch);
        }
        memory.batch.run();

        for (size_t i = 0; i < pieces.size(); ++i) {
            const auto& [tensor, elements] = pieces[i];
            const Source& source = *shard.items[tensor].source;
            const DType dtype = shard.headers[tensor].dtype;
            const int64_t width = sizeOf(dtype);
            std::span<std::byte> bytes(input + offsets[i], elements.count * width);
            if (dtype != source.dtype()) {
                bytes = memory.output.take(elements.count * width);
                castElements(source.dtype(), input + offsets[i], dtype, bytes.data(), elements.count);
                if (castOverflowed(source.dtype(), input + offsets[i], dtype, bytes.data(), elements.count))
                    noteOverflow(shard.items[tensor]);
            }
            if (shard.layout.needsCrcs)
                crcs[tensor] ^= crc32Share(bytes, (source.count() - elements.end()) * width);
            sink(shard.layout.dataOffsets[tensor] + elements.first * width, bytes);
            job_.advance(std::ssize(bytes));
        }
    });

    const std::vector<uint32_t> finalCrcs(crcs.begin(), crcs.end());
    shard.layout.writeFraming(finalCrcs, [&](int64_t offset, std::string_view bytes) {
        job_.throwIfCancelled();
        sink(offset, std::as_bytes(std::span(bytes)));
    });
}

void ShardWriter::noteOverflow(const Item& item) {
    if (plan_.options.overflow == OverflowPolicy::Fail && item.origin->kind != TensorKind::Buffer) {
        throw Error("{} has values too large for {}, which would become Inf. Choose a dtype with more range "
                    "(fp16 ends at "
                    "65504; bf16 has fp32's), or pass --allow-overflow.",
                    item.name, nameOf(plan_.options.dtype));
    }
    const std::scoped_lock lock(mutex_);
    overflowed_.insert(item.name);
}

}  // namespace lens
