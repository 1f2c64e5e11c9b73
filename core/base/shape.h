#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lens {

using Shape = std::vector<int64_t>;

/// Consecutive elements in row-major order.
struct Range {
    int64_t first = 0;
    int64_t count = 0;

    int64_t end() const { return first + count; }
    bool operator==(const Range&) const = default;
};

/// Evenly spaced entries of one axis, as a slice in Python picks them.
struct Pick {
    int64_t first = 0;
    int64_t count = 0;
    int64_t step = 1;
};

/// What lies between 0 and `size` of the range.
Range clampedTo(Range range, int64_t size);

/// Throws for a shape that is negative or past the limits.
int64_t elementCount(const Shape& shape);

/// With no picks, all of it. Throws unless there is one for each axis, and each lies within its axis.
Shape shapeOfPart(const Shape& shape, const std::vector<Pick>& picks);

/// The elements that one step along `axis` spans.
int64_t flatStride(const Shape& shape, size_t axis);

/// The position of a flat index, one number per dimension.
Shape unravel(int64_t index, const Shape& shape);

/// "96 × 32", or "scalar".
std::string formatShape(const Shape& shape);

/// "[3, 5]".
std::string formatPosition(int64_t index, const Shape& shape);

}  // namespace lens
