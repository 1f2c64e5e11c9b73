#include <algorithm>
#include <vector>

#include "core/numeric/arithmetic.h"
#include "core/numeric/vectorize.h"

namespace lens {
namespace {

/// Lets the command line's tarball, which ships no libtorch, do every one of its jobs.
class PlainArithmetic final : public Arithmetic {
public:
    std::string name() const override { return "plain loops"; }

    std::optional<SingularValues> singularValues(const RowStream& /*matrix*/, int64_t /*columns*/,
                                                 int64_t /*most*/) const override {
        return std::nullopt;
    }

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
                for (int64_t j = 0; j < width; ++j)
                    sum[i * width + j] = withStandardNan(sum[i * width + j] + scale * product[j]);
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
