#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace lens {

/// The zip format's CRC-32; given that of the bytes before, the CRC of both.
uint32_t crc32Of(std::span<const std::byte> bytes, uint32_t before = 0);
uint32_t crc32Of(std::string_view bytes);

/// A chunk's share in the CRC of a longer run. The XOR of all shares, in any order, is that CRC.
uint32_t crc32Share(uint32_t crcOfChunk, int64_t bytesAfterChunk);

/// Such shares, added up.
struct CrcSum {
    uint32_t crc = 0;

    void merge(const CrcSum& other) { crc ^= other.crc; }
};

/// Tells accidentally different texts apart; no defence against a forger.
uint64_t digestOf(std::string_view bytes, uint64_t previous = 0);

}  // namespace lens
