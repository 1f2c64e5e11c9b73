#pragma once

#include <optional>
#include <set>

#include "core/analysis/checksum_ledger.h"
#include "core/values/proof.h"

namespace lens {

/// What the writer of a shard tells whichever process publishes it.
struct ShardRecord {
    uint32_t crc = 0;
    bool isVerified = false;
    std::set<Proof::Kind> failed;
    std::vector<ChecksumLedger::Entry> inputs;

    std::string text() const;
    /// Nothing if the text is no record.
    static std::optional<ShardRecord> parse(std::string_view text);
};

}  // namespace lens
