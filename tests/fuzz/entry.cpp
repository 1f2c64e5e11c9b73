#include <cstdint>

#include "tests/fuzz/targets.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer fixes the name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    lens::testing::feedReader(SHARDLENS_FUZZ_TARGET, {reinterpret_cast<const char*>(data), size});
    return 0;
}
