#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/base/dtype.h"

namespace lens {

/// fp32, fp16 and bf16.
bool isCastTarget(DType dtype);

/// Converts with the bits of torch's own cast. `to` is `from`, or a cast target while `from` is floating.
void castElements(DType from, const std::byte* in, DType to, std::byte* out, int64_t count);

/// Whether a cast that gave `out` turned a finite element of `in` into an infinity.
bool castOverflowed(DType from, const std::byte* in, DType to, const std::byte* out, int64_t count);

/// Whether a float holds every value of the dtype exactly.
bool fitsFloat(DType dtype);

/// Any dtype as real numbers; complex elements give their magnitude.
void decodeElements(DType from, const std::byte* in, std::span<float> out);
void decodeElements(DType from, const std::byte* in, std::span<double> out);

}  // namespace lens
