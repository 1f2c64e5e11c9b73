#pragma once

#include <string>

#include "core/base/shape.h"

namespace lens {

/// Two tensors of one shape, by value: the dtypes may differ, and a NaN equals a NaN.
struct Comparison {
    int64_t differing = 0;
    double largest = 0;       // infinite where only one side is finite
    int64_t position = 0;     // of the largest, as a flat index
    double relative = 0;      // the norm of the difference over that of the first
    bool isRounding = false;  // they differ, but one is exactly the other in a narrower dtype

    /// "3 of 1,536 elements differ, by up to 0.5 at [3, 5]".
    std::string describe(const Shape& shape) const;
};

}  // namespace lens
