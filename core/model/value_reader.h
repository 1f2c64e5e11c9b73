#pragma once

#include <span>

#include "core/model/elements.h"
#include "core/model/source.h"

namespace lens {

/// Reads ranges of sources into memory that it reuses. What a call returns lasts until the next call.
class ValueReader {
public:
    /// In the source's own dtype.
    const std::byte* raw(const Source& source, Range range) { return read(source, range).data; }

    /// Cast as an export would.
    const std::byte* cast(const Source& source, Range range, DType dtype) {
        return read(source, range).castTo(dtype, converted_).data;
    }

    /// As float or double.
    template <class Real>
    std::span<const Real> values(const Source& source, Range range) {
        return read(source, range).as<Real>(converted_);
    }

private:
    Elements read(const Source& source, Range range) {
        std::byte* bytes = raw_.take(range.count * sizeOf(source.dtype())).data();
        source.read(range, bytes);
        return {source.dtype(), bytes, range.count};
    }

    Buffer raw_;
    Buffer converted_;
};

}  // namespace lens
