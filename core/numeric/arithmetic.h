#pragma once

#include <cstdint>
#include <limits>
#include <span>

namespace lens {

/// Of finite values, accumulated in fp64.
struct Moments {
    int64_t count = 0;
    double min = std::numeric_limits<double>::infinity();
    double max = -std::numeric_limits<double>::infinity();
    double mean = 0;
    double squaredDeviations = 0;

    void merge(const Moments& other);

    /// Of the whole population, as `std(unbiased=False)`.
    double deviation() const;
    double norm() const;
};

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

    /// The values must be finite, and at least one.
    virtual Moments moments(std::span<const float> values) const = 0;
    virtual Moments moments(std::span<const double> values) const = 0;

    /// `sum += scale * (left @ right)` in fp32; `sum` is row-major.
    virtual void addProduct(std::span<float> sum, MatrixView left, MatrixView right, float scale) const = 0;
};

/// libtorch, loaded on the first call because that takes a second; plain loops where it is not shipped.
const Arithmetic& arithmetic();

/// Null if the libtorch plug-in is absent or does not load.
const Arithmetic* torchArithmetic();

const Arithmetic& plainArithmetic();

}  // namespace lens
