// An entry of measures, in version 1, is a Record for each tensor, each followed by those of its experts. One
// of distances is a double for each tensor. Both end in the CRC-32 of all before it. An entry's name has the
// version and a digest of all that its figures depend on.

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

std::vector<TensorMeasures> takeMeasures(std::string_view bytes, size_t tensors) {
    std::vector<TensorMeasures> all(tensors);
    for (TensorMeasures& measures : all) {
        const auto record = takeFrom<Record>(bytes);
        measures = measuresIn(record);
        while (measures.experts.size() < record.experts)
            measures.experts.push_back(measuresIn(takeFrom<Record>(bytes)));
    }
    return all;
}

std::string nameOfEntry(const Checkpoint& checkpoint) {
    return fmt::format("{}v{}-{:016x}", kEntryPrefix, kEntryVersion, identityOf(checkpoint));
}

std::string nameOfEntry(const Checkpoint& later, const Checkpoint& earlier) {
    return fmt::format("{}-from-{:016x}", nameOfEntry(later), identityOf(earlier));
}

}  // namespace

std::optional<std::vector<TensorMeasures>> MeasureCache::find(const Checkpoint& checkpoint) const {
    if (folder_.empty()) return std::nullopt;
    try {
        return takeMeasures(readEntry(nameOfEntry(checkpoint)), checkpoint.tensors.size());
    } catch (const Error&) {
        return std::nullopt;
    }
}

void MeasureCache::keep(const Checkpoint& checkpoint, const std::vector<TensorMeasures>& measures) const {
    if (folder_.empty()) return;
    std::string bytes;
    addRecords(measures, bytes);
    writeEntry(nameOfEntry(checkpoint), std::move(bytes), checkpoint);
}

std::optional<std::vector<double>> MeasureCache::findDistances(const Checkpoint& later,
                                                               const Checkpoint& earlier) const {
    if (folder_.empty()) return std::nullopt;
    try {
        const std::string bytes = readEntry(nameOfEntry(later, earlier));
        std::string_view rest = bytes;
        std::vector<double> distances(later.tensors.size());
        for (double& distance : distances) distance = takeFrom<double>(rest);
        return distances;
    } catch (const Error&) {
        return std::nullopt;
    }
}

void MeasureCache::keepDistances(const Checkpoint& later, const Checkpoint& earlier,
                                 const std::vector<double>& distances) const {
    if (folder_.empty()) return;
    writeEntry(nameOfEntry(later, earlier),
               {reinterpret_cast<const char*>(distances.data()), distances.size() * sizeof(double)}, later);
}

std::string MeasureCache::readEntry(const std::string& name) const {
    std::error_code isReadOnly;
    fs::last_write_time(folder_ / name, fs::file_time_type::clock::now(), isReadOnly);
    const std::string whole = readWholeFile(folder_ / name);
    std::string bytes = whole.substr(0, whole.size() - std::min(whole.size(), sizeof(uint32_t)));
    std::string_view end = std::string_view(whole).substr(bytes.size());
    if (takeFrom<uint32_t>(end) != crc32Of(bytes)) throw Malformed("its checksum is wrong");
    return bytes;
}

void MeasureCache::writeEntry(const std::string& name, std::string bytes, const Checkpoint& measured) const {
    const uint32_t crc = crc32Of(bytes);
    bytes.append(reinterpret_cast<const char*>(&crc), sizeof crc);
    try {
        measured.verifyUnchanged();
        fs::create_directories(folder_);
        const fs::path draft = folder_ / fmt::format("{}.{}", name, ::gettid());
        writeWholeFile(draft, bytes, Durability::Cached);
        movePath(draft, folder_ / name);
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
