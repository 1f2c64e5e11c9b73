#pragma once

#include <cstddef>
#include <cstdint>

namespace lens {

/// `out[i * outStride + j] = in[j * inStride + i]` for `i < rows` and `j < columns`. Strides count elements.
struct Transposition {
    const std::byte* in = nullptr;
    int64_t inStride = 0;
    std::byte* out = nullptr;
    int64_t outStride = 0;
    int64_t rows = 0;
    int64_t columns = 0;
};

void transpose(const Transposition& matrix, int64_t elementBytes);

}  // namespace lens
