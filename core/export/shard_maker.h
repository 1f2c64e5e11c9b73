#pragma once

#include "core/export/plan.h"
#include "core/export/shard_writer.h"
#include "core/export/staging.h"

namespace lens {

/// Brings shards into the staging folder, each with its proofs: by writing it, or by confirming one that is
/// there.
class ShardMaker {
public:
    ShardMaker(const ExportPlan& plan, Staging& staging, Job& job);

    void write(const std::vector<const Shard*>& shards);

    /// Takes a shard that another process finished, by its record. False if it must be written again.
    bool adopt(const Shard& shard, bool readsItBack);

    /// Whether the files of these shards in the destination are what writing them would give.
    bool arePublished(const std::vector<const Shard*>& shards);

    /// Whether it was written or adopted here.
    bool has(const Shard& shard) const { return crcs_[indexOf(shard)].has_value(); }

    /// Once it has every shard: the last of the proofs, and the outcome of all.
    std::vector<Proof> completeProofs();
    std::vector<uint32_t> crcs() const;
    Findings warnings() const;

private:
    size_t indexOf(const Shard& shard) const { return &shard - plan_.shards.data(); }
    void writeOne(const Shard& shard);
    uint32_t crcOnDisk(const fs::path& path);

    const ExportPlan& plan_;
    const ExportOptions& options_;
    Staging& staging_;
    Job& job_;
    Prover prover_;
    ShardWriter writer_;
    std::vector<std::optional<uint32_t>> crcs_;
    std::set<Proof::Kind> failedElsewhere_;
};

}  // namespace lens
