#pragma once

#include <functional>
#include <vector>

#include "core/model/source.h"

namespace lens {

/// Hears, on any thread, of a source that has NaN or Inf where another has a number. It may throw.
using SpoilerListener = std::function<void(size_t source)>;

/// The mean of floating sources of one shape and dtype, summed in fp64 in their order. A cast to `written` is
/// its only rounding.
SourcePtr meanOf(std::vector<SourcePtr> sources, DType written, SpoilerListener listener);

}  // namespace lens
