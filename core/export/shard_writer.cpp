#include "core/export/shard_writer.h"

#include <algorithm>
#include <cstring>

#include "core/analysis/scan.h"
#include "core/base/buffer.h"
#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/numeric/cast.h"

namespace lens {
namespace {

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
    std::vector<ScanTarget> targets;
    targets.reserve(shard.entries.size());
    for (const ShardEntry& entry : shard.entries) targets.push_back({entry.item.source.get()});
    const auto written = scan<CrcSum>(targets, job_, [&](const Piece& piece, WorkerBuffers& scratch) {
        const Item& item = shard.entries[piece.target].item;
        const Elements& in = piece.elements;
        const Elements out = in.castTo(item.dtype(), scratch[0]);
        const int64_t width = sizeOf(out.dtype);
        if (castOverflowed(in.dtype, in.data, out.dtype, out.data, in.count)) noteOverflow(item);
        sink(shard.layout.dataOffsets[piece.target] + piece.first * width, out.bytes());
        job_.advance(out.count * width);
        const int64_t bytesAfter = (item.source->count() - piece.first - out.count) * width;
        return CrcSum{shard.layout.needsCrcs ? crc32Share(out.bytes(), bytesAfter) : 0};
    });

    std::vector<uint32_t> crcs(written.size());
    std::ranges::transform(written, crcs.begin(), &CrcSum::crc);
    shard.layout.writeFraming(crcs, [&](int64_t offset, std::string_view bytes) {
        job_.throwIfCancelled();
        sink(offset, std::as_bytes(std::span(bytes)));
    });
}

void ShardWriter::noteOverflow(const Item& item) {
    if (overflow_ == OverflowPolicy::Fail && item.origin->kind != TensorKind::Buffer) {
        throw Error(Code::Overflow,
                    "{} has values too large for {}, which would become Inf. Choose a dtype with more range: "
                    "fp16 ends at 65504, and bf16 has fp32's.",
                    item.name, nameOf(item.dtype()))
            .onTensors({item.name})
            .withRemedy(Remedy::AllowOverflow);
    }
    const std::scoped_lock lock(mutex_);
    overflowed_.insert(item.name);
}

}  // namespace lens
