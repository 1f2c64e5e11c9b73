#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace lens {

/// Where every byte of an uncompressed zip will lie, known before any data is. Data starts on 64-byte
/// boundaries, as `torch.load(mmap=True)` needs, and ZIP64 is used only where a number demands it.
class ZipLayout {
public:
    struct Entry {
        std::string name;
        int64_t bytes = 0;
        int64_t headerOffset = 0;
        int64_t dataOffset = 0;
    };

    const Entry& add(std::string name, int64_t bytes);

    const std::vector<Entry>& entries() const { return entries_; }
    int64_t directoryOffset() const { return end_; }
    int64_t fileBytes() const;

    /// The bytes from the entry's header offset to its data offset.
    static std::string localHeader(const Entry& entry, uint32_t crc);

    /// The bytes from the directory offset to the end of the file, given each entry's CRC.
    std::string directory(std::span<const uint32_t> crcs) const;

private:
    std::vector<Entry> entries_;
    int64_t end_ = 0;
};

}  // namespace lens
