#include "core/base/crc.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <zlib.h>

namespace lens {

uint32_t crc32Of(std::span<const std::byte> bytes) {
    return crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

uint32_t crc32Of(std::string_view bytes) {
    return crc32Of(std::as_bytes(std::span(bytes)));
}

uint32_t crc32Share(std::span<const std::byte> chunk, int64_t bytesAfterChunk) {
    return static_cast<uint32_t>(crc32_combine(crc32Of(chunk), 0, bytesAfterChunk));
}

uint64_t digestOf(std::string_view bytes, uint64_t previous) {
    return crc64_ecma_refl(previous, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

}  // namespace lens
