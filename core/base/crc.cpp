#include "core/base/crc.h"

#include <libdeflate.h>
#include <zlib.h>

namespace lens {

uint32_t crc32Of(std::span<const std::byte> bytes, uint32_t before) {
    return libdeflate_crc32(before, bytes.data(), bytes.size());  // several times as fast as zlib's
}

uint32_t crc32Of(std::string_view bytes) {
    return crc32Of(std::as_bytes(std::span(bytes)));
}

uint32_t crc32Share(uint32_t crcOfChunk, int64_t bytesAfterChunk) {
    return static_cast<uint32_t>(crc32_combine(crcOfChunk, 0, bytesAfterChunk));
}

uint64_t digestOf(std::string_view bytes, uint64_t previous) {
    // FNV-1a. Unlike std::hash it is the same in every build, as what is stored on disk must be.
    uint64_t digest = previous ^ 0xcbf29ce484222325;
    for (const char byte : bytes) digest = (digest ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
    return digest;
}

}  // namespace lens
