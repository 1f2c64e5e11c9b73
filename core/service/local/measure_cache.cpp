// An entry, in version 1, is a Record for each tensor, each followed by those of its experts, and then the
// CRC-32 of them all. Its name has the version and a digest of all that the measures depend on.

#include "core/service/local/measure_cache.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "core/base/crc.h"
#include "core/base/error.h"
#include "core/io/folder.h"
#include "core/io/output_file.h"
#include "core/io/text_file.h"

namespace lens {
namespace {

constexpr std::string_view kEntryPrefix = "measures-";
constexpr int kEntryVersion = 1;

struct Record {
    int64_t isRead = 0;
    Statistics statistics;
    ZeroRows zeroRows;
    int64_t hasUpdateSize = 0;
    double updateSize = 0;
    uint64_t experts = 0;
};
static_assert(sizeof(Record) == 136, "another layout needs another version");

uint64_t identityOf(const Checkpoint& checkpoint) {
    std::vector<std::string> files;  // sorted, as threads open them in any order
    for (const InputFilePtr& input : checkpoint.inputs) {
        const FileIdentity& file = input->identity();
        files.push_back(fmt::format("{} {} {} {} {}\n", input->path().native(), file.inode, file.bytes,
                                    file.modifiedNs, file.changedNs));
    }
    std::ranges::sort(files);
    uint64_t digest = digestOf(fmt::format("{}\n{}", SHARDLENS_VERSION, fmt::join(files, "")));
    for (const Tensor& tensor : checkpoint.tensors) {
        const Source& weights = tensor.weights();
        digest =
            digestOf(fmt::format("{} {} {} {} {}\n", tensor.name, tensor.owner,
                                 fmt::join(weights.shape(), ","), nameOf(weights.dtype()), tensor.quantized),
                     digest);
        // The same files give other tensors under other rules for joining their slices.
        if (checkpoint.facts.grid.tensor == 1) continue;
        weights.visitParts(weights.whole(), [&digest](const Part& part) {
            digest = digestOf(fmt::format("{} {} {}\n", part.first, part.last, part.count), digest);
        });
    }
    return digest;
}

void addRecords(const std::vector<TensorMeasures>& measures, std::string& bytes) {
    for (const TensorMeasures& one : measures) {
        const Record record{one.basis == TensorMeasures::Basis::Whole ? 1 : 0,
                            one.statistics,
                            one.zeroRows,
                            one.updateSize ? 1 : 0,
                            one.updateSize.value_or(0),
                            one.experts.size()};
        bytes.append(reinterpret_cast<const char*>(&record), sizeof record);
        addRecords(one.experts, bytes);
    }
}

std::string encodeEntry(const std::vector<TensorMeasures>& measures) {
    std::string bytes;
    addRecords(measures, bytes);
    const uint32_t crc = crc32Of(bytes);
    return bytes.append(reinterpret_cast<const char*>(&crc), sizeof crc);
}

/// Removes it from the front.
template <class Plain>
Plain takeFrom(std::string_view& bytes) {
    if (bytes.size() < sizeof(Plain)) throw Malformed("it ends early");
    Plain value{};
    std::memcpy(&value, bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
    return value;
}

TensorMeasures measuresIn(const Record& record) {
    TensorMeasures measures;
    if (record.isRead != 0) measures = {TensorMeasures::Basis::Whole, record.statistics, record.zeroRows};
    if (record.hasUpdateSize != 0) measures.updateSize = record.updateSize;
    return measures;
}

std::vector<TensorMeasures> decodeEntry(std::string_view bytes, size_t tensors) {
    std::string_view rest = bytes;
    std::vector<TensorMeasures> all(tensors);
    for (TensorMeasures& measures : all) {
        const auto record = takeFrom<Record>(rest);
        measures = measuresIn(record);
        while (measures.experts.size() < record.experts)
            measures.experts.push_back(measuresIn(takeFrom<Record>(rest)));
    }
    const uint32_t crc = crc32Of(bytes.substr(0, bytes.size() - rest.size()));
    if (takeFrom<uint32_t>(rest) != crc) throw Malformed("its checksum is wrong");
    return all;
}

}  // namespace

fs::path MeasureCache::entryOf(const Checkpoint& checkpoint) const {
    return folder_ / fmt::format("{}v{}-{:016x}", kEntryPrefix, kEntryVersion, identityOf(checkpoint));
}

std::optional<std::vector<TensorMeasures>> MeasureCache::find(const Checkpoint& checkpoint) const {
    if (folder_.empty()) return std::nullopt;
    const fs::path entry = entryOf(checkpoint);
    std::error_code isReadOnly;
    fs::last_write_time(entry, fs::file_time_type::clock::now(), isReadOnly);
    try {
        return decodeEntry(readWholeFile(entry), checkpoint.tensors.size());
    } catch (const Error&) {
        return std::nullopt;
    }
}

void MeasureCache::keep(const Checkpoint& checkpoint, const std::vector<TensorMeasures>& measures) const {
    if (folder_.empty()) return;
    try {
        checkpoint.verifyUnchanged();
        fs::create_directories(folder_);
        const fs::path entry = entryOf(checkpoint);
        const fs::path draft = fmt::format("{}.{}", entry.native(), ::gettid());
        writeWholeFile(draft, encodeEntry(measures), Durability::Cached);
        movePath(draft, entry);
        shrinkToLimit();
    } catch (const std::exception&) {
        return;  // the next look at this checkpoint reads it again
    }
}

void MeasureCache::shrinkToLimit() const {
    std::multimap<int64_t, std::pair<fs::path, int64_t>, std::greater<>> newestFirst;
    for (const std::string& name : listFolder(folder_)) {
        const std::optional<FileIdentity> file = FileIdentity::of(folder_ / name);
        if (file && name.starts_with(kEntryPrefix))
            newestFirst.emplace(file->modifiedNs, std::pair(folder_ / name, file->bytes));
    }
    int64_t bytes = 0;
    for (const auto& [used, entry] : newestFirst) {
        bytes += entry.second;
        if (bytes > mostBytes_) fs::remove(entry.first);
    }
}

}  // namespace lens
