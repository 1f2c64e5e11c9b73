#include <algorithm>
#include <vector>

#include "core/numeric/arithmetic.h"
#include "core/numeric/vectorize.h"

namespace lens {
namespace {

template <class Real>
Moments twoPassMoments(std::span<const Real> values) {
    Moments result{.count = std::ssize(values)};
    for (const double value : values) {
        result.min = std::min(result.min, value);
        result.max = std::max(result.max, value);
        result.mean += value;
    }
    result.mean /= static_cast<double>(result.count);
    for (const double value : values)
        result.squaredDeviations += (value - result.mean) * (value - result.mean);
    return result;
}

/// Lets the command line's tarball, which ships no libtorch, do every job.
class PlainArithmetic final : public Arithmetic {
public:
    std::string name() const override { return "plain loops"; }

    Moments moments(std::span<const float> values) const override { return twoPassMoments(values); }
    Moments moments(std::span<const double> values) const override { return twoPassMoments(values); }

    void addProduct(std::span<float> sum, MatrixView left, MatrixView right, float scale) const override {
        const int64_t width = right.columns;
        std::vector<float> packed(static_cast<size_t>(right.rows * width));
        for (int64_t k = 0; k < right.rows; ++k) {
            for (int64_t j = 0; j < width; ++j) {
                packed[k * width + j] = right.data[k * right.rowStride + j * right.columnStride];
            }
        }
        std::vector<float> row(static_cast<size_t>(width));
        vectorized([&, product = row.data(), terms = packed.data()] {
            for (int64_t i = 0; i < left.rows; ++i) {
                std::fill_n(product, width, 0.0F);
                for (int64_t k = 0; k < left.columns; ++k) {
                    const float factor = left.data[i * left.rowStride + k * left.columnStride];
                    for (int64_t j = 0; j < width; ++j) product[j] += factor * terms[k * width + j];
                }
                for (int64_t j = 0; j < width; ++j) sum[i * width + j] += scale * product[j];
            }
        });
    }
};

}  // namespace

const Arithmetic& plainArithmetic() {
    static const PlainArithmetic instance;
    return instance;
}

}  // namespace lens
