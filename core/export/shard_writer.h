#pragma once

#include <set>

#include "core/base/job.h"
#include "core/export/shards.h"
#include "core/io/output_file.h"
#include "core/values/export_options.h"

namespace lens {

/// A scan that casts each piece and writes it to its place in a shard.
class ShardWriter {
public:
    ShardWriter(OverflowPolicy overflow, Job& job) : overflow_(overflow), job_(job) {}

    void write(const Shard& shard, const fs::path& path, Durability durability);

    /// Whether the file is, byte for byte, what `write` gives.
    bool matches(const Shard& shard, const fs::path& path);

    /// The tensors in which a finite value became infinite.
    const std::set<std::string>& overflowed() const { return overflowed_; }

private:
    using Sink = std::function<void(int64_t offset, std::span<const std::byte> bytes)>;

    void produce(const Shard& shard, const Sink& sink);
    void noteOverflow(const Item& item);

    OverflowPolicy overflow_;
    Job& job_;
    std::mutex mutex_;
    std::set<std::string> overflowed_;
};

}  // namespace lens
