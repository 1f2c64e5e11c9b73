#include "core/export/shard_writer.h"

#include "core/analysis/comparison.h"
#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/numeric/cast.h"

namespace lens {
namespace {

struct WrittenTensor {
    CrcSum sum;
    RoundingFault fault;

    void merge(const WrittenTensor& later) {
        sum.merge(later.sum);
        fault.merge(later.fault);
    }
};

}  // namespace

uint32_t ShardWriter::write(const Shard& shard, const fs::path& path, Durability durability) {
    OutputFile file(path, shard.layout.fileBytes, durability);
    const uint32_t crc =
        produce(shard, [&](int64_t offset, std::span<const std::byte> bytes) { file.write(offset, bytes); });
    file.finish();
    return crc;
}

uint32_t ShardWriter::rehearse(const Shard& shard) {
    return produce(shard, [](int64_t /*offset*/, std::span<const std::byte> /*bytes*/) {});
}

uint32_t ShardWriter::produce(const Shard& shard, const Sink& sink) {
    const FileLayout& layout = shard.layout;
    std::vector<ScanTarget> targets;
    targets.reserve(shard.entries.size());
    for (const ShardEntry& entry : shard.entries) {
        targets.push_back({entry.item.source.get(), prover_.witnessInStep(entry.item)});
    }
    const auto writePiece = [&](const Piece& piece, WorkerBuffers& scratch) {
        const Item& item = shard.entries[piece.target].item;
        const Elements& in = piece.elements;
        const Elements out = in.castTo(item.dtype(), scratch[0]);
        const int64_t width = sizeOf(out.dtype);
        if (castOverflowed(in.dtype, in.data, out.dtype, out.data, in.count)) noteOverflow(item);
        const int64_t bytesAfter = (item.source->count() - piece.first - out.count) * width;
        const uint32_t share = crc32Share(crc32Of(out.bytes()), bytesAfter);
        sink(layout.dataOffsets[piece.target] + piece.first * width, out.bytes());
        job_.advance(out.count * width);

        // In the copy's own dtype, the cast is done already.
        const Elements& master = out.dtype == piece.counterpart.dtype ? out : in;
        return WrittenTensor{
            {share}, RoundingFault::in({piece.target, piece.first, master, piece.counterpart}, scratch)};
    };
    const auto written = scan<WrittenTensor>(targets, job_, writePiece, &prover_.ledger());

    uint32_t crcOfShard = 0;
    std::vector<uint32_t> crcs;
    crcs.reserve(written.size());
    for (size_t i = 0; i < written.size(); ++i) {
        const Item& item = shard.entries[i].item;
        prover_.judge(item, written[i].fault.position);
        crcs.push_back(written[i].sum.crc);
        crcOfShard ^=
            crc32Share(crcs.back(), layout.fileBytes - layout.dataOffsets[i] - shard.entries[i].bytes());
    }
    layout.writeFraming(crcs, [&](int64_t offset, std::string_view bytes) {
        job_.throwIfCancelled();
        sink(offset, std::as_bytes(std::span(bytes)));
        crcOfShard ^= crc32Share(crc32Of(bytes), layout.fileBytes - offset - std::ssize(bytes));
    });
    return crcOfShard;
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
