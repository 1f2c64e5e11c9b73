#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "core/values/statistics.h"

namespace lens {

struct MatrixView {
    const float* data = nullptr;
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t rowStride = 0;
    int64_t columnStride = 1;

    MatrixView transposed() const { return {data, columns, rows, columnStride, rowStride}; }
};

/// The reductions and products that libtorch does for us. Thread-safe; each call stays on its own thread.
class Arithmetic {
public:
    virtual ~Arithmetic() = default;

    /// "libtorch 1.13". Two of different names may differ in the last bit of a product.
    virtual std::string name() const = 0;

    /// The values must be finite, and at least one.
    virtual Moments moments(std::span<const float> values) const = 0;
    virtual Moments moments(std::span<const double> values) const = 0;

    /// `sum += scale * (left @ right)` in fp32; `sum` is row-major.
    virtual void addProduct(std::span<float> sum, MatrixView left, MatrixView right, float scale) const = 0;
};

struct ArithmeticChoice {
    const Arithmetic& arithmetic;
    std::string whyNotLibtorch;  // empty if it is libtorch's
};

/// libtorch, or plain loops where it cannot be had. The first call chooses, since loading takes a second.
const ArithmeticChoice& chosenArithmetic();
const Arithmetic& plainArithmetic();

}  // namespace lens
