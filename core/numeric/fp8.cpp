// A code is a sign, 4 bits of exponent and 3 of mantissa. From 2^-6 up, it is the top of the float's own
// bits, with another bias. Below that, the codes count in steps of 2^-9. Floats near 2^14 have that very
// spacing, so adding 2^14 lets the processor do the rounding.

#include "core/numeric/fp8.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "core/numeric/cast.h"
#include "core/numeric/vectorize.h"

namespace lens {
namespace {

constexpr float kLargestFp8 = 448;

int32_t bitsOfFloat(float value) {
    return std::bit_cast<int32_t>(value);
}

/// To the nearest, and of two as near to the even one.
uint8_t fp8CodeOf(float value) {
    constexpr int kDroppedBits = 23 - 3;
    constexpr int32_t kJustUnderHalf = (1 << (kDroppedBits - 1)) - 1;
    constexpr int32_t kOtherBias = (127 - 7) << 3;
    constexpr float kSmallestNormal = 0x1p-6F;
    constexpr float kCoarse = 0x1p14F;

    const int32_t sign = bitsOfFloat(value) >> 24 & 0x80;
    const int32_t magnitude = std::min(bitsOfFloat(value) & 0x7fffffff, bitsOfFloat(kLargestFp8));
    const int32_t isOdd = magnitude >> kDroppedBits & 1;
    const int32_t normal = ((magnitude + kJustUnderHalf + isOdd) >> kDroppedBits) - kOtherBias;
    const int32_t subnormal = bitsOfFloat(std::bit_cast<float>(magnitude) + kCoarse) - bitsOfFloat(kCoarse);
    return static_cast<uint8_t>(sign | (magnitude < bitsOfFloat(kSmallestNormal) ? subnormal : normal));
}

}  // namespace

float fp8ScaleFor(float largest, DType storedAs) {
    if (!std::isfinite(largest)) return std::numeric_limits<float>::quiet_NaN();
    float scale = largest / kLargestFp8;
    alignas(float) std::array<std::byte, sizeof(float)> stored{};
    castElements(DType::F32, reinterpret_cast<const std::byte*>(&scale), storedAs, stored.data(), 1);
    decodeElements(storedAs, stored.data(), std::span(&scale, 1));
    return scale > 0 ? scale : 1;
}

void encodeFp8(std::span<const float> values, float scale, std::byte* codes) {
    vectorized([in = values.data(), count = values.size(), scale, out = reinterpret_cast<uint8_t*>(codes)] {
        for (size_t i = 0; i < count; ++i) out[i] = fp8CodeOf(in[i] / scale);
    });
}

}  // namespace lens
