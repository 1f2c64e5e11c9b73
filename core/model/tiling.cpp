// Boxes may cut any dimensions, unevenly and in any order. To make sense of them, the first dimension is cut
// wherever a box starts or ends. Within each such slab the same is done to the second, and so on:
//
//     a a b b b         rows 0 to 1:   columns 0 to 1 of a, then 2 to 4 of b
//     a a b b b
//     a a c c .         row 2:         columns 0 to 1 of a, then 2 to 3 of c, then a hole
//
// What is left at the end lies in one box, in none, or in two that overlap.

#include "core/model/tiling.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/base/error.h"

namespace lens {
namespace {

std::string describeBox(const Box& box) {
    return fmt::format("{} at [{}]", formatShape({box.shape.begin(), box.shape.end()}),
                       fmt::join(box.corner, ", "));
}

void requireInside(const Box& box, const Shape& shape) {
    bool isInside = box.corner.size() == shape.size() && box.shape.size() == shape.size();
    for (size_t axis = 0; isInside && axis < shape.size(); ++axis) {
        isInside =
            box.corner[axis] >= 0 && box.shape[axis] > 0 && box.shape[axis] <= shape[axis] - box.corner[axis];
    }
    if (!isInside) throw Malformed("its piece of {} lies outside {}", describeBox(box), formatShape(shape));
}

class Tiler {
public:
    Tiler(const Shape& shape, std::span<const Box> boxes)
        : shape_(shape), boxes_(boxes), cutsLeft_(kCutsOfABox * std::ssize(boxes) + kFreeCuts) {}

    Tiling run() && {
        std::vector<size_t> filled;
        for (size_t box = 0; box < boxes_.size(); ++box) {
            if (boxes_[box].isEmpty()) continue;
            requireInside(boxes_[box], shape_);
            filled.push_back(box);
        }
        if (elementCount(shape_) > 0) divide(tiling_.whole, filled);
        return std::move(tiling_);
    }

private:
    // A mesh never cuts a box again, but boxes that are staggered could make the slabs countless.
    static constexpr int64_t kCutsOfABox = 64;
    static constexpr int64_t kFreeCuts = 1000;

    /// `boxes` are those that cover the slab at `corner_`.
    void divide(Slab& slab, const std::vector<size_t>& boxes) {
        const size_t axis = corner_.size();
        cutsLeft_ -= std::ssize(boxes);
        if (cutsLeft_ < 0) throw Malformed("its pieces are staggered as no mesh of ranks would cut them");
        if (boxes.empty()) {
            if (!tiling_.firstHole) tiling_.firstHole.emplace(corner_).resize(shape_.size());
        } else if (boxes.size() == 1 && spansTheRest(boxes_[boxes[0]], axis)) {
            slab.box = boxes[0];
        } else if (axis == shape_.size()) {
            throw Malformed("its pieces of {} and of {} overlap", describeBox(boxes_[boxes[0]]),
                            describeBox(boxes_[boxes[1]]));
        } else {
            sweep(slab, boxes, axis);
        }
    }

    bool spansTheRest(const Box& box, size_t axis) const {
        return std::ranges::equal(box.shape.subspan(axis), std::span(shape_).subspan(axis));
    }

    void sweep(Slab& slab, std::vector<size_t> boxes, size_t axis) {
        const auto startOf = [&](size_t box) { return boxes_[box].corner[axis]; };
        const auto endOf = [&](size_t box) { return startOf(box) + boxes_[box].shape[axis]; };
        std::ranges::stable_sort(boxes, {}, startOf);

        std::vector<size_t> covering;
        auto next = boxes.begin();
        for (int64_t start = 0; start < shape_[axis]; start = slab.inner.back().span.end()) {
            std::erase_if(covering, [&](size_t box) { return endOf(box) == start; });
            for (; next != boxes.end() && startOf(*next) == start; ++next) covering.push_back(*next);
            int64_t end = next != boxes.end() ? startOf(*next) : shape_[axis];
            for (const size_t box : covering) end = std::min(end, endOf(box));

            slab.inner.push_back({.span = {start, end - start}});
            corner_.push_back(start);
            divide(slab.inner.back(), covering);
            corner_.pop_back();
        }
    }

    const Shape& shape_;
    std::span<const Box> boxes_;
    int64_t cutsLeft_;
    Shape corner_;
    Tiling tiling_;
};

}  // namespace

bool Box::isEmpty() const {
    return std::ranges::count(shape, 0) > 0;
}

Tiling tile(const Shape& shape, std::span<const Box> boxes) {
    return Tiler(shape, boxes).run();
}

}  // namespace lens
