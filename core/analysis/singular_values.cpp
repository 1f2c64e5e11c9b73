#include "core/analysis/singular_values.h"

#include <algorithm>
#include <cmath>

#include "core/analysis/statistics.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/value_reader.h"
#include "core/numeric/arithmetic.h"

namespace lens {

SingularValues singularValuesOf(const Source& source, Job& job) {
    constexpr int64_t kMostValues = 16;
    constexpr int64_t kMostColumns = 300'000;
    constexpr int64_t kStreamedAtOnce = int64_t{1} << 19;

    const MatrixShape matrix = MatrixShape::of(source.shape());
    if (matrix.rowDimensions == 0 || source.dtype() >= DType::C32)
        throw Error(Code::BadUsage, "Only a matrix of real numbers has singular values to show.");
    if (matrix.columns > kMostColumns) {
        throw Error(Code::BadUsage, "This matrix has {} columns; singular values are found for up to {}.",
                    formatExact(matrix.columns), formatExact(kMostColumns));
    }
    job.beginPhase("Finding singular values", source.bytes() * (Arithmetic::kMostPasses + 1));
    const Statistics statistics = statisticsOf(source, job);
    const double norm = statistics.finite.norm();
    if (statistics.census.nonFinite() > 0 || !std::isfinite(norm * norm))
        throw Error(Code::NonFinite, "This matrix holds NaN or Inf, so it has no singular values.");

    ValueReader reader;
    const int64_t atOnce = kStreamedAtOnce / matrix.columns * matrix.columns;
    const RowStream rows = [&](const auto& use) {
        for (int64_t first = 0; first < matrix.count; first += atOnce) {
            job.throwIfCancelled();
            const Range range = clampedTo({first, atOnce}, matrix.count);
            use(reader.values<double>(source, range));
            job.advance(range.count * sizeOf(source.dtype()));
        }
    };
    const ArithmeticChoice& choice = chosenArithmetic();
    auto found = choice.arithmetic.singularValues(rows, matrix.columns,
                                                  std::min({kMostValues, matrix.rows, matrix.columns}));
    if (!found)
        throw Error(Code::NoLibtorch, "Singular values need libtorch, and {}.", choice.whyNotLibtorch);
    found->norm = norm;
    return *found;
}

}  // namespace lens
