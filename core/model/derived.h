#pragma once

#include <string>

#include "core/model/source.h"

namespace lens {

/// The source as an export would cast it.
SourcePtr castTo(const SourcePtr& source, DType dtype);

/// `b - a`, for sources of one shape. Equal infinities, and two NaNs, differ by zero.
SourcePtr difference(const SourcePtr& a, const SourcePtr& b);

/// Evenly spread runs of a large source, end to end; a small source itself.
SourcePtr thinnedOut(const SourcePtr& source);

/// The bytes of a few elements from the start, middle and end, as `dtype`. Equal tensors give equal samples.
std::string sampleOf(const Source& source, DType dtype);

}  // namespace lens
