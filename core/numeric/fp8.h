// E4M3, as servers read it: a weight is its code times the scale of its tile.

#pragma once

#include <cstddef>
#include <span>

#include "core/base/dtype.h"

namespace lens {

/// The scale that takes `largest` to the last code, 448, rounded to the dtype that it is stored in. It is 1
/// where it would be zero, and NaN unless `largest` is finite.
float fp8ScaleFor(float largest, DType storedAs);

/// `(values / scale).clamp(-448, 448).to(torch.float8_e4m3fn)`, bit for bit.
void encodeFp8(std::span<const float> values, float scale, std::byte* codes);

}  // namespace lens
