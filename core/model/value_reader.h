#pragma once

#include <span>

#include "core/base/buffer.h"
#include "core/model/source.h"
#include "core/numeric/cast.h"

namespace lens {

/// Reads ranges of sources into memory that it reuses. What a call returns lasts until the next call.
class ValueReader {
public:
    /// In the source's own dtype.
    const std::byte* raw(const Source& source, Range range) {
        std::byte* bytes = raw_.take(range.count * sizeOf(source.dtype())).data();
        source.read(range, bytes);
        return bytes;
    }

    /// Cast as an export would.
    const std::byte* cast(const Source& source, Range range, DType dtype) {
        const std::byte* bytes = raw(source, range);
        if (dtype == source.dtype()) return bytes;
        std::byte* out = converted_.take(range.count * sizeOf(dtype)).data();
        castElements(source.dtype(), bytes, dtype, out, range.count);
        return out;
    }

    /// As float or double.
    template <class Real>
    std::span<const Real> values(const Source& source, Range range) {
        return decode<Real>(source.dtype(), raw(source, range), range.count);
    }

    template <class Real>
    std::span<const Real> decode(DType dtype, const std::byte* bytes, int64_t count) {
        if (dtype == (sizeof(Real) == sizeof(float) ? DType::F32 : DType::F64)) {
            return {reinterpret_cast<const Real*>(bytes), static_cast<size_t>(count)};
        }
        const auto out = decoded_.take<Real>(count);
        decodeElements(dtype, bytes, out);
        return out;
    }

private:
    Buffer raw_;
    Buffer converted_;
    Buffer decoded_;
};

}  // namespace lens
