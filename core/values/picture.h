#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/base/shape.h"

namespace lens {

/// Rows and columns of a tensor's matrix view.
struct Region {
    Range rows;
    Range columns;

    bool operator==(const Region&) const = default;
};

/// Any tensor as a matrix. A vector wraps into rows, the last of them short; more than two dimensions are
/// split where that comes closest to a square.
struct MatrixShape {
    static MatrixShape of(const Shape& shape);

    Region whole() const { return {{0, rows}, {0, columns}}; }

    int64_t count = 0;
    int64_t rows = 0;
    int64_t columns = 0;
    size_t rowDimensions = 0;  // how many leading dimensions make the rows; 0 for scalars and vectors
};

/// What a cell shows of its elements. The extreme, the one farthest from zero, keeps a single outlier
/// visible, but turns a large matrix into static; the root mean square shows its structure.
enum class Pooling { Extreme, RootMeanSquare, Mean };

/// A region pooled into cells.
struct Picture {
    struct Cell {
        int64_t row = 0;
        int64_t column = 0;
    };
    /// A line between ranks, in element coordinates.
    struct Edge {
        Cell from;
        Cell to;
    };

    MatrixShape matrix;
    Region region;
    int64_t rowStep = 1;  // elements per cell
    int64_t columnStep = 1;
    int64_t rows = 0;  // of cells
    int64_t columns = 0;
    Pooling pooling = Pooling::Extreme;
    std::vector<double> values;
    std::vector<double> rowProfile;  // the root mean square of each row of cells, whatever the pooling
    std::vector<double> columnProfile;
    std::vector<Edge> rankEdges;
    bool isSampled = false;

    /// The middle of the colour scale: zero, or the cells' median where zero is far from them.
    double centre = 0;
    /// The distance from the centre that each of these fractions of the finite cells stays within.
    static constexpr std::array kFractions{1.0, 0.999, 0.99, 0.9};
    std::array<double, kFractions.size()> magnitudes{};
    /// The cell with the element farthest from zero, a NaN first; nothing if all are zero.
    std::optional<Cell> extremeCell;

    std::vector<std::string> holderNames{""};  // "rank 3"
    std::vector<int> holders;                  // for each cell, which of those stores its first element

    const std::string& holderOf(Cell cell) const {
        return holderNames[holders[cell.row * columns + cell.column]];
    }
    bool isPooled() const { return rowStep > 1 || columnStep > 1; }
    double at(Cell cell) const { return values[cell.row * columns + cell.column]; }
    Region elementsOf(Cell cell) const;
    /// The flat index of the cell's first element; past the end for the padding of a wrapped vector.
    int64_t firstIndexOf(Cell cell) const;
    std::optional<Cell> cellAt(int64_t row, int64_t column) const;
};

struct PictureRequest {
    Region region;
    int64_t mostRows = 256;
    int64_t mostColumns = 256;
    bool mayBeSampled = false;       // reads only some rows of a large region
    std::optional<Pooling> pooling;  // by default the one that is readable at this size
};

}  // namespace lens
