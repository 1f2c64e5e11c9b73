#include "core/export/shard_writer.h"

#include <map>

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

/// Tied names that a format must write apart are still read once.
std::vector<std::vector<size_t>> entriesBySource(const Shard& shard) {
    std::vector<std::vector<size_t>> twins;
    std::map<std::pair<const Source*, DType>, size_t> places;
    for (size_t entry = 0; entry < shard.entries.size(); ++entry) {
        const Item& item = shard.entries[entry].item;
        const auto [place, isNew] = places.try_emplace({item.source.get(), item.dtype()}, twins.size());
        if (isNew) twins.emplace_back();
        twins[place->second].push_back(entry);
    }
    return twins;
}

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
    const std::vector<std::vector<size_t>> twins = entriesBySource(shard);
    const auto itemOf = [&](size_t target) -> const Item& { return shard.entries[twins[target][0]].item; };
    std::vector<ScanTarget> targets(twins.size());
    for (size_t i = 0; i < twins.size(); ++i)
        targets[i] = {itemOf(i).source.get(), prover_.witnessInStep(itemOf(i))};

    const auto writePiece = [&](const Piece& piece, WorkerBuffers& scratch) {
        const Item& item = itemOf(piece.target);
        const Elements& in = piece.elements;
        const Elements out = in.castTo(item.dtype(), scratch[0]);
        const int64_t width = sizeOf(out.dtype);
        const bool overflowed = castOverflowed(in.dtype, in.data, out.dtype, out.data, in.count);
        const uint32_t share =
            crc32Share(crc32Of(out.bytes()), (item.source->count() - piece.first - out.count) * width);
        for (const size_t entry : twins[piece.target]) {
            if (overflowed) noteOverflow(shard.entries[entry].item);
            sink(layout.dataOffsets[entry] + piece.first * width, out.bytes());
            job_.advance(out.count * width);
        }
        // In the copy's own dtype, the cast is done already.
        const Piece compared{piece.target, piece.first, out.dtype == piece.counterpart.dtype ? out : in,
                             piece.counterpart};
        return WrittenTensor{{share}, RoundingFault::in(compared, scratch)};
    };
    const auto written = scan<WrittenTensor>(targets, job_, writePiece, &prover_.ledger());

    uint32_t crcOfShard = 0;
    std::vector<uint32_t> crcs(shard.entries.size());
    for (size_t i = 0; i < written.size(); ++i) {
        prover_.judge(itemOf(i), written[i].fault.position);
        for (const size_t entry : twins[i]) {
            crcs[entry] = written[i].sum.crc;
            crcOfShard ^= crc32Share(
                crcs[entry], layout.fileBytes - layout.dataOffsets[entry] - shard.entries[entry].bytes());
        }
    }
    layout.writeFraming(crcs, [&](int64_t offset, std::string_view bytes) {
        job_.throwIfCancelled();
        sink(offset, std::as_bytes(std::span(bytes)));
        crcOfShard ^= crc32Share(crc32Of(bytes), layout.fileBytes - offset - std::ssize(bytes));
    });
    return crcOfShard;
}

Findings ShardWriter::warnings(DType dtype) const {
    Findings findings = prover_.warnings();
    if (!overflowed_.empty()) {
        const std::string message = fmt::format("Values too large for {} became Inf.", nameOf(dtype));
        findings.push_back({Code::Overflow, message, {}, {overflowed_.begin(), overflowed_.end()}});
    }
    return findings;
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
