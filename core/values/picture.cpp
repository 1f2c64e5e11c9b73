#include "core/values/picture.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/base/checked.h"

namespace lens {

MatrixShape MatrixShape::of(const Shape& shape) {
    MatrixShape matrix{.count = elementCount(shape)};
    if (matrix.count == 0) return matrix;
    if (shape.size() < 2) {
        constexpr int64_t kShortestRow = 32;
        const auto side = std::bit_ceil(static_cast<uint64_t>(std::sqrt(static_cast<double>(matrix.count))));
        matrix.columns = std::min(matrix.count, std::max(kShortestRow, static_cast<int64_t>(side)));
        matrix.rows = ceilDivide(matrix.count, matrix.columns);
        return matrix;
    }
    int64_t rows = 1;
    for (size_t split = 1; split < shape.size(); ++split) {
        rows *= shape[split - 1];
        const int64_t columns = matrix.count / rows;
        const bool isSquarer = std::max(rows, columns) < std::max(matrix.rows, matrix.columns);
        if (split == 1 || isSquarer) matrix = {matrix.count, rows, columns, split};
    }
    return matrix;
}

Region Picture::elementsOf(Cell cell) const {
    return {clampedTo({region.rows.first + cell.row * rowStep, rowStep}, region.rows.end()),
            clampedTo({region.columns.first + cell.column * columnStep, columnStep}, region.columns.end())};
}

int64_t Picture::firstIndexOf(Cell cell) const {
    return (region.rows.first + cell.row * rowStep) * matrix.columns + region.columns.first +
           cell.column * columnStep;
}

std::optional<Picture::Cell> Picture::cellAt(int64_t row, int64_t column) const {
    if (row < region.rows.first || row >= region.rows.end() || column < region.columns.first ||
        column >= region.columns.end())
        return std::nullopt;
    const Cell cell{(row - region.rows.first) / rowStep, (column - region.columns.first) / columnStep};
    return firstIndexOf(cell) < matrix.count ? std::optional(cell) : std::nullopt;
}

}  // namespace lens
