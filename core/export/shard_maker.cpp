#include "core/export/shard_maker.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/analysis/checksums.h"
#include "core/base/error.h"

namespace lens {

ShardMaker::ShardMaker(const ExportPlan& plan, Staging& staging, Job& job)
    : plan_(plan),
      options_(plan.options),
      staging_(staging),
      job_(job),
      prover_(*plan.inputs.checkpoint, plan.evidence, plan.options, job),
      writer_(prover_, plan.options.overflow, job),
      crcs_(plan.shards.size()) {}

void ShardMaker::write(const std::vector<const Shard*>& shards) {
    if (shards.empty()) return;
    int64_t bytes = dataBytesOf(shards);
    for (const Shard* shard : shards) bytes += options_.verify ? shard->layout.fileBytes : 0;
    job_.expectLater(bytes);
    prover_.proveFirst(itemsOf(shards));
    job_.expectLater(bytes / 50);  // the rest of the checksums, and putting the files in place
    job_.beginPhase("Exporting", bytes);
    for (const Shard* shard : shards) writeOne(*shard);
}

void ShardMaker::writeOne(const Shard& shard) {
    const size_t count = plan_.shards.size();
    const std::string which = count > 1
                                  ? fmt::format(" {} {} of {}", options_.isUniversal() ? "file" : "shard",
                                                indexOf(shard) + 1, count)
                                  : "";
    job_.setActivity("Exporting" + which);
    const fs::path path = staging_.workPath(shard);
    const uint32_t crc = writer_.write(shard, path, staging_.durability());
    if (options_.verify) {
        job_.setActivity("Reading back" + which);
        if (crcOnDisk(path) != crc) {
            throw Error(
                Code::ReadBack,
                "{} did not read back as it was written: the disk or the memory is faulty. Try another disk.",
                (plan_.target.folder / shard.name).string());
        }
    }
    if (options_.keepsShards()) plan_.inputs.verifyUnchanged();
    staging_.finish(shard, {crc, options_.verify, prover_.failed(), prover_.ledger().takeNews()});
    crcs_[indexOf(shard)] = crc;
}

uint32_t ShardMaker::crcOnDisk(const fs::path& path) {
    if (staging_.durability() == Durability::Flushed) dropFromCache(path);
    return crcOfFile(path, job_);
}

bool ShardMaker::adopt(const Shard& shard, bool readsItBack) {
    std::optional<ShardRecord> record = staging_.recordOf(shard);
    const bool provesEnough = record && (record->isVerified || !options_.verify) &&
                              (record->failed.empty() || options_.allowDamage);
    if (!provesEnough) {
        prover_.proveFirst(itemsOf({&shard}));
        job_.beginPhase("Comparing a kept shard with the inputs", shard.dataBytes());
        record = ShardRecord{.crc = writer_.rehearse(shard)};
    }
    if (readsItBack || !provesEnough) {
        job_.beginPhase("Reading back a kept shard", shard.layout.fileBytes);
        if (crcOnDisk(staging_.finishedPath(shard.name)) != record->crc) return false;
    }
    prover_.ledger().enter(record->inputs);
    failedElsewhere_.merge(record->failed);
    crcs_[indexOf(shard)] = record->crc;
    return true;
}

bool ShardMaker::arePublished(const std::vector<const Shard*>& shards) {
    job_.beginPhase("Comparing with the existing export", 2 * dataBytesOf(shards));
    return std::ranges::all_of(shards, [&](const Shard* shard) {
        return writer_.rehearse(*shard) == crcOfFile(plan_.target.folder / shard->name, job_);
    });
}

std::vector<Proof> ShardMaker::completeProofs() {
    prover_.settleChecksums();
    std::set<Proof::Kind> failed = prover_.failed();
    failed.insert(failedElsewhere_.begin(), failedElsewhere_.end());
    return plan_.evidence.proofs(options_.verify, failed);
}

std::vector<uint32_t> ShardMaker::crcs() const {
    std::vector<uint32_t> all;
    all.reserve(crcs_.size());
    for (const std::optional<uint32_t>& crc : crcs_) all.push_back(crc.value());
    return all;
}

Findings ShardMaker::warnings() const {
    return writer_.warnings(options_.dtype);
}

}  // namespace lens
