#include "core/layouts/plain/shards.h"

#include <re2/re2.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/formats/json.h"
#include "core/formats/weight_names.h"
#include "core/io/folder.h"
#include "core/io/text_file.h"

namespace lens::plain {
namespace {

/// The 3 of "model-00001-of-00003 (1).safetensors"; 1 for any other name.
int shardCountIn(const std::string& name) {
    static const RE2 kNumbering(R"(-\d{5,9}-of-(\d{5,9}))");
    int count = 1;
    return RE2::PartialMatch(name, kNumbering, &count) ? count : 1;
}

/// An index beside the file, one of whose several shards has just these tensors.
std::optional<fs::path> indexWithSuchAShard(const fs::path& file, const TensorTable& tensors) {
    const auto isHere = [&](const std::string& name) { return tensors.find(name) != nullptr; };
    const auto isThisFile = [&](const ShardContents::value_type& shard) {
        return shard.second.size() == tensors.size() && std::ranges::all_of(shard.second, isHere);
    };
    for (const std::string_view name : kEntryFiles) {
        const fs::path index = file.parent_path() / name;
        if (!name.ends_with(kIndexSuffix) || !isFile(index)) continue;
        try {
            const ShardContents shards = readIndex(index);
            if (shards.size() > 1 && std::ranges::any_of(shards, isThisFile)) return index;
        } catch (const Error&) {
            continue;  // not the file that was asked for
        }
    }
    return std::nullopt;
}

}  // namespace

ShardContents readIndex(const fs::path& index) {
    const std::string text = readTextFile(index);
    ShardContents shards;
    try {
        const JsonTable root = parseJsonTable(text);
        const auto map = root.find("weight_map");
        if (map == root.end() || !map->is_object() || map->empty()) throw Malformed("it has no weight_map");
        for (const auto& entry : map->items()) {
            if (std::ssize(entry.key()) > limits::kNameBytes) {
                throw Malformed("it is past the limit of {} bytes in a name", limits::kNameBytes);
            }
            if (!entry.value().is_string() || !isPlainName(entry.value().get<std::string>())) {
                throw Malformed("the file of {} is not a plain name in the same folder", entry.key());
            }
            shards[entry.value()].push_back(entry.key());
        }
    } catch (const Malformed& fault) {
        throw Error(Code::DamagedFile, "{} is not a usable index: {}. Copy it again.", index.string(),
                    fault.what())
            .inFile(index);
    }
    return shards;
}

std::optional<fs::path> indexNaming(const fs::path& shard) {
    const auto name = indexOfShard(shard.filename().native());
    if (!name) return std::nullopt;
    const fs::path index = shard.parent_path() / *name;
    if (!isFile(index) || !readIndex(index).contains(shard.filename())) return std::nullopt;
    return index;
}

void reportLoneShard(Reading& reading, const fs::path& file, const std::string& savedName,
                     const TensorTable& tensors) {
    const int count = std::max(shardCountIn(file.filename()), shardCountIn(savedName));
    std::string evidence;
    if (count > 1) {
        evidence = fmt::format("one of {} shards of a model, and no index beside it names it", count);
    } else if (const auto index = indexWithSuchAShard(file, tensors)) {
        evidence = fmt::format("one shard of the model that {} lists", index->filename().string());
    } else {
        return;
    }
    const std::string message =
        fmt::format("{} is {}: only its own tensors are here. "
                    "Put it, under its own name, with the other shards and their index, and open that.",
                    file.string(), evidence);
    reading.distrust({Code::LoneShard, message, file});
}

void reportUnlistedShards(Reading& reading, const fs::path& index, const ShardContents& shards) {
    const std::string& first = shards.begin()->first;
    const auto whole = wholeNameOfShard(first);
    const int count = shardCountIn(first);
    if (!whole || std::ssize(shards) >= count) return;
    for (const std::string& name : listFolder(index.parent_path())) {
        if (shards.contains(name) || wholeNameOfShard(name) != whole || shardCountIn(name) != count) continue;
        const std::string message = fmt::format("{} names {} of {} shards, and not {}, which lies beside it. "
                                                "Copy the index and the shards again from one export.",
                                                index.string(), shards.size(), count, name);
        reading.distrust({Code::LoneShard, message, index});
        return;
    }
}

}  // namespace lens::plain
