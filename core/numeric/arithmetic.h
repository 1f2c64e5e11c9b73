#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "core/values/sheet.h"

namespace lens {

struct MatrixView {
    const float* data = nullptr;
    int64_t rows = 0;
    int64_t columns = 0;
    int64_t rowStride = 0;
    int64_t columnStride = 1;

    MatrixView transposed() const { return {data, columns, rows, columnStride, rowStride}; }
};

/// Hands over all rows of a matrix, some at a time. It may be called again and again.
using RowStream = std::function<void(const std::function<void(std::span<const double> rows)>& use)>;

/// The linear algebra that libtorch does for us. Thread-safe; each call stays on its own thread.
class Arithmetic {
public:
    virtual ~Arithmetic() = default;

    /// "libtorch 1.13". Two of different names may differ in the last bit of a product.
    virtual std::string name() const = 0;

    /// `sum += scale * (left @ right)` in fp32; `sum` is row-major.
    virtual void addProduct(std::span<float> sum, MatrixView left, MatrixView right, float scale) const = 0;

    /// Of a matrix of finite values, in at most `kMostPasses` over it. Nothing without libtorch.
    virtual std::optional<SingularValues> singularValues(const RowStream& matrix, int64_t columns,
                                                         int64_t most) const = 0;
    static constexpr int kMostPasses = 12;
};

struct ArithmeticChoice {
    const Arithmetic& arithmetic;
    std::string whyNotLibtorch;  // empty if it is libtorch's
};

/// libtorch, or plain loops where it cannot be had. The first call chooses, since loading takes a second.
const ArithmeticChoice& chosenArithmetic();
const Arithmetic& plainArithmetic();

}  // namespace lens
