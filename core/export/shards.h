#pragma once

#include "core/export/output_formats.h"
#include "core/transform/state_dict.h"

namespace lens {

/// One tensor's data in a file.
struct ShardEntry {
    Item item;
    std::vector<std::string> aliases;  // further names, where the format can tie them

    int64_t bytes() const { return item.source->count() * sizeOf(item.dtype()); }
};

/// One weights file, with every byte's place.
struct Shard {
    std::string name;
    std::vector<ShardEntry> entries;
    FileLayout layout;

    int64_t dataBytes() const;
};

int64_t dataBytesOf(const std::vector<const Shard*>& shards);
std::vector<const Item*> itemsOf(const std::vector<const Shard*>& shards);

/// Packs the items into files of at most `mostBytes` of data each, as huggingface_hub does, and names those
/// after `wholeName`.
std::vector<Shard> packIntoShards(StateDict items, const OutputFormat& format, const std::string& wholeName,
                                  int64_t mostBytes);

/// The JSON that tells a loader which shard has which name.
std::string indexOf(const std::vector<Shard>& shards);

}  // namespace lens
