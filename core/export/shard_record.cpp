#include "core/export/shard_record.h"

#include "core/formats/json.h"

namespace lens {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Range, first, count)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ChecksumLedger::Entry, storage, share, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShardRecord, crc, isVerified, failed, inputs)

std::string ShardRecord::text() const {
    return JsonTable(*this).dump();
}

std::optional<ShardRecord> ShardRecord::parse(std::string_view text) {
    try {
        return JsonTable::parse(text).get<ShardRecord>();
    } catch (const JsonTable::exception&) {
        return std::nullopt;
    }
}

}  // namespace lens
