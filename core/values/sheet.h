#pragma once

#include <string>
#include <vector>

#include "core/values/picture.h"

namespace lens {

/// Any tensor as a pile of tables, as numpy prints it: its last two dimensions are each sheet's rows and
/// columns. A vector is one column.
struct SheetShape {
    static SheetShape of(const Shape& shape) {
        const size_t rank = shape.size();
        if (rank < 2) return {{}, elementCount(shape), 1};
        return {Shape(shape.begin(), shape.end() - 2), shape[rank - 2], shape[rank - 1]};
    }

    int64_t sheets() const { return elementCount(leading); }

    Shape leading;
    int64_t rows = 0;
    int64_t columns = 0;
};

/// Cells of one sheet.
struct SheetRegion {
    int64_t sheet = 0;
    Region cells;
};

/// The largest singular values of a matrix, largest first.
struct SingularValues {
    std::vector<double> values;
    bool isSettled = false;  // if not, the true values may be somewhat larger
    double norm = 0;         // of the whole matrix: the root of all its squared singular values
};

}  // namespace lens
