#pragma once

#include <algorithm>
#include <span>

#include "core/base/buffer.h"
#include "core/base/shape.h"
#include "core/numeric/cast.h"

namespace lens {

/// Consecutive elements of a tensor, in someone else's memory.
struct Elements {
    DType dtype = DType::F32;
    const std::byte* data = nullptr;
    int64_t count = 0;

    std::span<const std::byte> bytes() const { return {data, static_cast<size_t>(count * sizeOf(dtype))}; }

    /// At most `most` of them, from `first` on.
    Elements from(int64_t first, int64_t most) const {
        return {dtype, data + first * sizeOf(dtype), std::min(most, count - first)};
    }

    /// Cast as an export would. Here and below, the answer lies in `scratch` unless nothing had to change.
    Elements castTo(DType target, Buffer& scratch) const {
        if (target == dtype) return *this;
        std::byte* out = scratch.take(count * sizeOf(target)).data();
        castElements(dtype, data, target, out, count);
        return {target, out, count};
    }

    /// As float or double.
    template <class Real>
    std::span<const Real> as(Buffer& scratch) const {
        if (dtype == (sizeof(Real) == sizeof(float) ? DType::F32 : DType::F64)) {
            return {reinterpret_cast<const Real*>(data), static_cast<size_t>(count)};
        }
        const std::span<Real> out = scratch.take<Real>(count);
        decodeElements(dtype, data, out);
        return out;
    }
};

}  // namespace lens
