#include "core/analysis/checksum_ledger.h"

#include <algorithm>

#include "core/analysis/checksums.h"
#include "core/base/crc.h"

namespace lens {
namespace {

/// `inFile` lies within the run.
uint32_t crcWithin(std::span<const FileBytes> run, Range inFile) {
    uint32_t crc = 0;
    auto part =
        std::ranges::partition_point(run, [&](const FileBytes& one) { return one.end() <= inFile.first; });
    for (; part != run.end() && part->offset < inFile.end(); ++part) {
        const Range own = clampedTo({inFile.first - part->offset, inFile.count}, std::ssize(part->bytes));
        crc = crc32Of(part->bytes.subspan(own.first, own.count), crc);
    }
    return crc;
}

}  // namespace

ChecksumLedger::ChecksumLedger(std::span<const Storage* const> storages, Job& job, bool keepsNews)
    : storages_(storages),
      job_(job),
      keepsNews_(keepsNews),
      shares_(storages.size()),
      isSeenWhole_(storages.size()) {
    // Finding where a storage starts takes a read.
    job.parallelFor(std::ssize(storages), [&](int64_t index, int /*worker*/) { storages[index]->offset(); });
    for (size_t index = 0; index < storages.size(); ++index) {
        storagesInFile_[&storages[index]->file()].push_back(index);
    }
    for (auto& [file, indices] : storagesInFile_) {
        std::ranges::sort(indices, {}, [&](size_t index) { return storages[index]->offset(); });
    }
}

void ChecksumLedger::see(const InputFile& file, std::span<const FileBytes> run) {
    const auto found = storagesInFile_.find(&file);
    if (found == storagesInFile_.end()) return;
    const std::vector<size_t>& indices = found->second;
    const auto offsetOf = [this](size_t index) { return storages_[index]->offset(); };
    auto next = std::ranges::upper_bound(indices, run.front().offset, {}, offsetOf);
    if (next != indices.begin()) --next;
    for (; next != indices.end() && offsetOf(*next) < run.back().end(); ++next) seeInStorage(*next, run);
}

void ChecksumLedger::seeInStorage(size_t index, std::span<const FileBytes> run) {
    const Storage& storage = *storages_[index];
    const Range inStorage = clampedTo(
        {run.front().offset - storage.offset(), run.back().end() - run.front().offset}, storage.bytes());
    if (inStorage.count == 0) return;

    std::unique_lock lock(mutex_);
    if (isTooScattered(index, inStorage)) return;
    const std::vector<Range> fresh = unseenIn(index, inStorage);
    if (fresh.empty()) return;
    markSeen(index, inStorage);
    lock.unlock();

    uint32_t share = 0;
    for (const Range range : fresh) {
        const uint32_t crc = crcWithin(run, {storage.offset() + range.first, range.count});
        share ^= crc32Share(crc, storage.bytes() - range.end());
    }

    lock.lock();
    shares_[index] ^= share;
    if (!keepsNews_) return;
    news_[index].share ^= share;
    for (const Range range : fresh) news_[index].seen.add(range);
}

std::vector<ChecksumLedger::Entry> ChecksumLedger::takeNews() {
    std::vector<Entry> entries;
    entries.reserve(news_.size());
    for (const auto& [index, news] : news_) entries.push_back({index, news.share, news.seen.ranges()});
    news_.clear();
    return entries;
}

void ChecksumLedger::enter(const std::vector<Entry>& entries) {
    for (const Entry& entry : entries) {
        const auto isUnseen = [&](Range range) {
            return unseenIn(entry.storage, range) == std::vector{range};
        };
        if (entry.storage >= storages_.size() || !std::ranges::all_of(entry.bytes, isUnseen)) continue;
        for (const Range range : entry.bytes) markSeen(entry.storage, range);
        shares_[entry.storage] ^= entry.share;
    }
}

std::vector<Range> ChecksumLedger::unseenIn(size_t index, Range range) const {
    if (isSeenWhole_[index]) return {};
    const auto seen = seenInPart_.find(index);
    return seen != seenInPart_.end() ? seen->second.gapsIn(range) : std::vector{range};
}

/// A wide transposed view is read in millions of crumbs. Reading it once more is faster than counting them.
bool ChecksumLedger::isTooScattered(size_t index, Range range) const {
    constexpr int64_t kCrumbBytes = 4096;
    constexpr size_t kMostRuns = 1024;
    if (range.count >= kCrumbBytes) return false;
    const auto seen = seenInPart_.find(index);
    return seen != seenInPart_.end() && seen->second.runCount() >= kMostRuns;
}

void ChecksumLedger::markSeen(size_t index, Range range) {
    RangeSet& seen = seenInPart_[index];
    seen.add(range);
    if (!seen.contains({0, storages_[index]->bytes()})) return;
    isSeenWhole_[index] = true;
    seenInPart_.erase(index);
}

int64_t ChecksumLedger::bytesUnseen() const {
    int64_t bytes = 0;
    for (size_t index = 0; index < storages_.size(); ++index) {
        for (const Range gap : unseenOf(index)) bytes += gap.count;
    }
    return bytes;
}

std::vector<const Storage*> ChecksumLedger::settle() {
    std::vector<StorageBytes> gaps;
    std::vector<size_t> owners;
    for (size_t index = 0; index < storages_.size(); ++index) {
        for (const Range gap : unseenOf(index)) {
            gaps.push_back({storages_[index], gap});
            owners.push_back(index);
        }
    }
    const std::vector<uint32_t> shares = crcSharesOf(gaps, job_);
    for (size_t i = 0; i < gaps.size(); ++i) {
        shares_[owners[i]] ^= shares[i];
        markSeen(owners[i], gaps[i].range);
    }

    std::vector<const Storage*> corrupt;
    for (size_t index = 0; index < storages_.size(); ++index) {
        if (storages_[index]->crc() != shares_[index]) corrupt.push_back(storages_[index]);
    }
    return corrupt;
}

}  // namespace lens
