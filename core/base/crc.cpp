#include "core/base/crc.h"

#ifdef SHARDLENS_ISAL
#include <isa-l/crc.h>
#else
#include <libdeflate.h>
#endif
#include <zlib.h>

namespace lens {

uint32_t crc32Of(std::span<const std::byte> bytes, uint32_t before) {
#ifdef SHARDLENS_ISAL
    return crc32_gzip_refl(before, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
#else
    return libdeflate_crc32(before, bytes.data(), bytes.size());  // several times as fast as zlib's
#endif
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
