#pragma once

#include <set>

#include "core/export/plan.h"
#include "core/io/output_file.h"

namespace lens {

/// Streams shards in fixed pieces on the job's threads: read, cast, CRC, write. Memory stays constant, and
/// the bytes do not depend on the number of threads.
class ShardWriter {
public:
    ShardWriter(const ExportPlan& plan, Job& job) : plan_(plan), job_(job) {}

    void write(const Shard& shard, const fs::path& path, Durability durability);

    /// Whether the file is, byte for byte, what `write` gives.
    bool matches(const Shard& shard, const fs::path& path);

    /// The tensors in which a finite value became infinite.
    const std::set<std::string>& overflowed() const { return overflowed_; }

private:
    using Sink = std::function<void(int64_t offset, std::span<const std::byte> bytes)>;

    void produce(const Shard& shard, const Sink& sink);
    void noteOverflow(const Item& item);

    const ExportPlan& plan_;
    Job& job_;
    std::mutex mutex_;
    std::set<std::string> overflowed_;
};

}  // namespace lens
