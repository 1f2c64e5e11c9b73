// A storage has one CRC for all its bytes, but an export reads them in pieces, in any order, on several
// threads and perhaps in several processes. A CRC is linear, though: each piece has a share in it that
// depends only on its bytes and its place. So the ledger adds up the shares of what is read anyway, counts no
// byte twice, and at the end reads only what nobody needed:
//
//     storage     [a a a a a a . . b b b b . . . .]
//     read         -----------     -------              while the tensors a and b were written
//     settled                  ---         -------      padding, and tensors that were left out

#pragma once

#include <map>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/base/job.h"
#include "core/base/range_set.h"
#include "core/formats/storage.h"
#include "core/io/read_batch.h"

namespace lens {

class ChecksumLedger final : public ReadTap {
public:
    /// Some bytes of one storage, and their share in its CRC.
    struct Entry {
        size_t storage = 0;  // its place in the ledger's list
        uint32_t share = 0;
        std::vector<Range> bytes;
    };

    /// Each storage has a CRC. The list must outlive the ledger.
    ChecksumLedger(std::span<const Storage* const> storages, Job& job, bool keepsNews = false);

    void see(const InputFile& file, std::span<const FileBytes> run) override;

    /// What it has seen since the last call, for the ledger of another process.
    std::vector<Entry> takeNews();
    /// Such news. An entry that overlaps what is known cannot be split, so it is left to `settle`.
    void enter(const std::vector<Entry>& entries);

    int64_t bytesUnseen() const;
    /// Reads the unseen bytes, and returns the storages that do not match their CRC.
    std::vector<const Storage*> settle();

private:
    struct News {
        RangeSet seen;
        uint32_t share = 0;
    };

    void seeInStorage(size_t index, std::span<const FileBytes> run);
    std::vector<Range> unseenIn(size_t index, Range range) const;
    std::vector<Range> unseenOf(size_t index) const {
        return unseenIn(index, {0, storages_[index]->bytes()});
    }
    bool isTooScattered(size_t index, Range range) const;
    void markSeen(size_t index, Range range);

    std::span<const Storage* const> storages_;
    Job& job_;
    bool keepsNews_;
    std::unordered_map<const InputFile*, std::vector<size_t>> storagesInFile_;  // by their offsets

    std::mutex mutex_;
    std::vector<uint32_t> shares_;
    // There may be a storage for each tensor and rank, and most are seen whole at once.
    std::vector<bool> isSeenWhole_;
    std::unordered_map<size_t, RangeSet> seenInPart_;
    std::map<size_t, News> news_;
};

}  // namespace lens
