#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/base/shape.h"

namespace lens {

/// A part of a tensor: where it starts in each dimension, and how far it reaches. Both are someone else's.
struct Box {
    std::span<const int64_t> corner;
    std::span<const int64_t> shape;

    bool isEmpty() const;
};

/// A stretch of one dimension. It lies in one box, or is cut along the next dimension, or is a hole.
struct Slab {
    Range span;
    std::optional<size_t> box;
    std::vector<Slab> inner;
};

struct Tiling {
    Slab whole;                      // whose inner slabs cut the first dimension
    std::optional<Shape> firstHole;  // the position of an element that no box holds
};

/// Throws Malformed if two boxes overlap, or one reaches outside the shape.
Tiling tile(const Shape& shape, std::span<const Box> boxes);

}  // namespace lens
