#pragma once

#include <cstdint>

#include "core/base/error.h"

namespace lens {

inline int64_t checkedAdd(int64_t a, int64_t b) {
    int64_t sum = 0;
    if (__builtin_add_overflow(a, b, &sum)) throw Malformed("a size overflows 64 bits ({} + {})", a, b);
    return sum;
}

inline int64_t checkedMultiply(int64_t a, int64_t b) {
    int64_t product = 0;
    if (__builtin_mul_overflow(a, b, &product)) throw Malformed("a size overflows 64 bits ({} x {})", a, b);
    return product;
}

constexpr int64_t ceilDivide(int64_t value, int64_t divisor) {
    return value / divisor + (value % divisor == 0 ? 0 : 1);
}

constexpr int64_t roundUp(int64_t value, int64_t multiple) {
    return ceilDivide(value, multiple) * multiple;
}

}  // namespace lens
