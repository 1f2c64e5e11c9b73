#include "core/remote/wire/build.h"

#include <fmt/core.h>

#include "core/base/crc.h"

namespace lens::remote {

std::string_view sourceDigest() {
    return
#include "source_digest.inc"
        ;
}

std::string buildLine() {
    return fmt::format("shardlens-cli {}, protocol {}, build {}", SHARDLENS_VERSION, kProtocolVersion,
                       sourceDigest());
}

std::string identityLine(std::string_view program) {
    return fmt::format("{}, crc {:08x}", buildLine(), crc32Of(program));
}

}  // namespace lens::remote
