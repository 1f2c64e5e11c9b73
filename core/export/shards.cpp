#include "core/export/shards.h"

#include <unordered_map>

#include "core/base/checked.h"
#include "core/formats/json.h"
#include "core/formats/weight_names.h"

namespace lens {
namespace {

int64_t bytesOf(const std::vector<ShardEntry>& entries) {
    int64_t bytes = 0;
    for (const ShardEntry& entry : entries) bytes = checkedAdd(bytes, entry.bytes());
    return bytes;
}

std::vector<ShardEntry> entriesFor(StateDict items, bool canTie) {
    std::vector<ShardEntry> entries;
    entries.reserve(items.size());
    std::unordered_map<const Source*, size_t> entryOfSource;
    for (Item& item : items) {
        quoteJson(item.name);  // throws for a name that no reader would accept
        if (canTie) {
            const auto [known, isNew] = entryOfSource.emplace(item.source.get(), entries.size());
            if (!isNew) {
                entries[known->second].aliases.push_back(item.name);
                continue;
            }
        }
        entries.push_back({std::move(item)});
    }
    return entries;
}

/// Greedy and in order: a shard is closed when the next tensor does not fit. One that fits no shard gets its
/// own at once, while the open one stays open. So with a limit of 10, the sizes 4 5 12 1 3 give [12] [4 5 1]
/// [3].
std::vector<Shard> pack(std::vector<ShardEntry> entries, int64_t mostBytes) {
    std::vector<Shard> shards;
    if (bytesOf(entries) <= mostBytes) {  // spares a second list of all tensors
        shards.push_back({.entries = std::move(entries)});
        return shards;
    }

    Shard open;
    int64_t openBytes = 0;
    for (ShardEntry& entry : entries) {
        const int64_t bytes = entry.bytes();
        if (bytes > mostBytes) {
            shards.push_back({.entries = {std::move(entry)}});
            continue;
        }
        if (checkedAdd(openBytes, bytes) > mostBytes) {
            shards.push_back(std::move(open));
            open = {};
            openBytes = 0;
        }
        open.entries.push_back(std::move(entry));
        openBytes += bytes;
    }
    if (!open.entries.empty()) shards.push_back(std::move(open));
    return shards;
}

FileLayout layoutOf(const Shard& shard, const OutputFormat& format) {
    std::vector<TensorHeader> headers;
    headers.reserve(shard.entries.size());
    for (const auto& [item, aliases] : shard.entries) {
        headers.push_back({item.name, aliases, item.dtype(), item.source->shape()});
    }
    return format.layOut(headers);
}

}  // namespace

int64_t Shard::dataBytes() const {
    return bytesOf(entries);
}

int64_t dataBytesOf(const std::vector<const Shard*>& shards) {
    int64_t bytes = 0;
    for (const Shard* shard : shards) bytes += shard->dataBytes();
    return bytes;
}

std::vector<const Item*> itemsOf(const std::vector<const Shard*>& shards) {
    std::vector<const Item*> items;
    for (const Shard* shard : shards) {
        for (const ShardEntry& entry : shard->entries) items.push_back(&entry.item);
    }
    return items;
}

std::vector<Shard> packIntoShards(StateDict items, const OutputFormat& format, const std::string& wholeName,
                                  int64_t mostBytes) {
    std::vector<ShardEntry> entries = entriesFor(std::move(items), format.info.canTie);
    std::vector<Shard> shards = pack(std::move(entries), mostBytes);
    for (size_t i = 0; i < shards.size(); ++i) {
        shards[i].name = shards.size() == 1 ? wholeName : shardName(wholeName, i + 1, shards.size());
        shards[i].layout = layoutOf(shards[i], format);
    }
    return shards;
}

std::string indexOf(const std::vector<Shard>& shards) {
    JsonTable index;
    JsonTable& shardOfName = index["weight_map"];
    int64_t total = 0;
    for (const Shard& shard : shards) {
        total += shard.dataBytes();
        for (const auto& [item, aliases] : shard.entries) {
            shardOfName[item.name] = shard.name;
            for (const std::string& alias : aliases) shardOfName[alias] = shard.name;
        }
    }
    index["metadata"]["total_size"] = total;
    return index.dump(2) + '\n';
}

}  // namespace lens
