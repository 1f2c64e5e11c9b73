#pragma once

#include <set>

#include "core/base/job.h"
#include "core/export/prover.h"
#include "core/export/shards.h"
#include "core/io/output_file.h"

namespace lens {

/// A scan that casts each piece and writes it to its place in a shard, with the proofs riding along.
class ShardWriter {
public:
    /// Called on several threads at once, in no order, and once for each of the file's bytes.
    using Sink = std::function<void(int64_t offset, std::span<const std::byte> bytes)>;

    ShardWriter(Prover& prover, OverflowPolicy overflow, Job& job)
        : prover_(prover), overflow_(overflow), job_(job) {}

    /// Returns the file's CRC.
    uint32_t write(const Shard& shard, const fs::path& path, Durability durability);
    /// The same, with no file.
    uint32_t rehearse(const Shard& shard);
    uint32_t produce(const Shard& shard, const Sink& sink);

    /// The prover's, and of finite values that became infinite in that dtype.
    Findings warnings(DType dtype) const;

private:
    void noteOverflow(const Item& item);

    Prover& prover_;
    OverflowPolicy overflow_;
    Job& job_;
    std::mutex mutex_;
    std::set<std::string> overflowed_;
};

}  // namespace lens
