#include "core/base/shape.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "core/base/error.h"
#include "core/base/limits.h"

namespace lens {

Range clampedTo(Range range, int64_t size) {
    const int64_t first = std::clamp<int64_t>(range.first, 0, size);
    return {first, std::clamp<int64_t>(range.end(), first, size) - first};
}

int64_t elementCount(const Shape& shape) {
    if (std::ssize(shape) > limits::kDimensions) {
        throw Malformed("a tensor has {} dimensions; the limit is {}", shape.size(), limits::kDimensions);
    }
    // Zeros count as ones, so that the product of any subset of the dimensions is in range too.
    int64_t product = 1;
    for (const int64_t size : shape) {
        if (size < 0) throw Malformed("a tensor has the negative shape {}", formatShape(shape));
        if (size > limits::kElements / product) {
            throw Malformed("a tensor of shape {} is past the limit of {} elements", formatShape(shape),
                            limits::kElements);
        }
        product *= std::max<int64_t>(size, 1);
    }
    return std::ranges::count(shape, 0) > 0 ? 0 : product;
}

Shape shapeOfPart(const Shape& shape, const std::vector<Pick>& picks) {
    if (picks.empty()) return shape;
    const auto liesWithin = [](const Pick& pick, int64_t size) {
        if (pick.count == 0) return true;
        if (pick.count < 0 || pick.first < 0 || pick.first >= size || pick.step == 0) return false;
        const int64_t room = pick.step > 0 ? size - 1 - pick.first : -pick.first;
        return pick.count - 1 <= room / pick.step;
    };
    Shape counts(picks.size());
    std::ranges::transform(picks, counts.begin(), &Pick::count);
    if (std::ranges::equal(picks, shape, liesWithin)) return counts;
    throw Error(Code::BadUsage, "The part of {} that was asked for does not lie within a tensor of {}.",
                formatShape(counts), formatShape(shape));
}

int64_t flatStride(const Shape& shape, size_t axis) {
    return std::reduce(shape.begin() + static_cast<int64_t>(axis) + 1, shape.end(), int64_t{1},
                       std::multiplies{});
}

Shape unravel(int64_t index, const Shape& shape) {
    Shape position(shape.size());
    for (size_t axis = shape.size(); axis-- > 0 && shape[axis] > 0;) {
        position[axis] = index % shape[axis];
        index /= shape[axis];
    }
    return position;
}

std::string formatShape(const Shape& shape) {
    return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, " × "));
}

std::string formatPosition(int64_t index, const Shape& shape) {
    return fmt::format("[{}]", fmt::join(unravel(index, shape), ", "));
}

}  // namespace lens
