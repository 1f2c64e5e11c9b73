#include "core/analysis/pooling.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/base/checked.h"
#include "core/model/elements.h"
#include "core/numeric/kernels.h"

namespace lens {
namespace {

/// Small enough to stay in a core's cache.
constexpr int64_t kPooledAtOnce = int64_t{1} << 16;

struct PooledCell {
    int64_t count = 0;
    double extreme = 0;
    double sum = 0;
    double squares = 0;

    double valueBy(Pooling pooling) const {
        if (pooling == Pooling::Extreme || count == 0) return extreme;
        return pooling == Pooling::Mean ? sum / static_cast<double>(count)
                                        : std::sqrt(squares / static_cast<double>(count));
    }

    void addSquaresOf(const PooledCell& other) {
        count += other.count;
        squares += other.squares;
    }
};

/// Pools bands of rows into the cells of one picture row each: first down each column, then across. One per
/// thread.
template <class Real>
class BandPooler {
public:
    void pool(const Source& source, Range rows, const Picture& picture, std::span<PooledCell> cells,
              const Job& job) {
        const Range all = picture.region.columns;
        for (int64_t done = 0; done < all.count; done += kPooledAtOnce) {
            const Range columns{all.first + done, std::min(kPooledAtOnce, all.count - done)};
            poolColumns(source, picture.matrix, {rows, columns}, job);
            for (int64_t at = 0; at < columns.count;) {
                const int64_t cell = (done + at) / picture.columnStep;
                const int64_t end = std::min((cell + 1) * picture.columnStep - done, columns.count);
                addColumnsTo(cells[cell], {at, end - at});
                // The last row of a wrapped vector is short.
                const int64_t endInLastRow = (rows.end() - 1) * picture.matrix.columns + columns.first + end;
                cells[cell].count += rows.count * (end - at) -
                                     std::clamp<int64_t>(endInLastRow - picture.matrix.count, 0, end - at);
                at = end;
            }
        }
    }

private:
    void poolColumns(const Source& source, const MatrixShape& matrix, Region band, const Job& job) {
        const auto [rows, columns] = band;
        extremes_.assign(columns.count, 0);
        sums_.assign(columns.count, 0);
        squares_.assign(columns.count, 0);
        const int64_t rowsAtOnce = kPooledAtOnce / columns.count;
        for (int64_t row = rows.first; row < rows.end(); row += rowsAtOnce) {
            job.throwIfCancelled();
            const auto values =
                readBlock(source, matrix, {{row, std::min(rowsAtOnce, rows.end() - row)}, columns});
            for (size_t at = 0; at < values.size(); at += columns.count) {
                keepExtremes(values.subspan(at, columns.count), std::span(extremes_));
                addWithSquares(values.subspan(at, columns.count), sums_, squares_);
            }
        }
    }

    void addColumnsTo(PooledCell& cell, Range columns) const {
        const double extreme =
            extremeOf(std::span<const Real>(extremes_).subspan(columns.first, columns.count));
        keepExtremes(std::span(&extreme, 1), std::span(&cell.extreme, 1));
        cell.sum = std::accumulate(sums_.begin() + columns.first, sums_.begin() + columns.end(), cell.sum);
        cell.squares =
            std::accumulate(squares_.begin() + columns.first, squares_.begin() + columns.end(), cell.squares);
    }

    std::span<const Real> readBlock(const Source& source, const MatrixShape& matrix, Region block) {
        const int64_t width = sizeOf(source.dtype());
        const int64_t count = block.rows.count * block.columns.count;
        std::byte* raw = raw_.take(count * width).data();
        const int64_t runLength = block.columns.count == matrix.columns ? count : block.columns.count;
        for (int64_t done = 0, row = block.rows.first; done < count; done += runLength, ++row) {
            const Range run =
                clampedTo({row * matrix.columns + block.columns.first, runLength}, matrix.count);
            source.gather(run, raw + done * width, batch_);
            std::memset(raw + (done + run.count) * width, 0, (runLength - run.count) * width);
        }
        batch_.run();
        return Elements{source.dtype(), raw, count}.as<Real>(decoded_);
    }

    Buffer raw_;
    ReadBatch batch_;
    Buffer decoded_;
    std::vector<Real> extremes_;
    std::vector<double> sums_;
    std::vector<double> squares_;
};

template <class Real>
std::vector<PooledCell> pooledCellsOf(const Source& source, const Picture& picture, Job& job) {
    constexpr int64_t kSampleElements = 2'000'000;
    const int64_t rowsAlike =
        picture.isSampled ? ceilDivide(picture.rows * picture.region.columns.count, kSampleElements) : 1;
    std::vector<PooledCell> cells(picture.rows * picture.columns);
    std::vector<BandPooler<Real>> poolers(job.threads());
    job.parallelFor(ceilDivide(picture.rows, rowsAlike), [&](int64_t index, int worker) {
        const int64_t cellRow = index * rowsAlike;
        Range rows = picture.elementsOf({cellRow, 0}).rows;
        if (picture.isSampled) rows.count = 1;
        const auto pooled = std::span(cells).subspan(cellRow * picture.columns, picture.columns);
        poolers[worker].pool(source, rows, picture, pooled, job);
        for (int64_t copy = 1; copy < std::min(rowsAlike, picture.rows - cellRow); ++copy)
            std::ranges::copy(pooled, cells.begin() + (cellRow + copy) * picture.columns);
        job.advance(rows.count * picture.region.columns.count * sizeOf(source.dtype()));
    });
    return cells;
}

std::vector<double> valuesOfCells(const std::vector<PooledCell>& cells, Pooling pooling) {
    std::vector<double> values;
    values.reserve(cells.size());
    for (const PooledCell& cell : cells) values.push_back(cell.valueBy(pooling));
    return values;
}

std::optional<Picture::Cell> cellWithExtreme(const std::vector<PooledCell>& cells, int64_t columns) {
    const std::vector<double> extremes = valuesOfCells(cells, Pooling::Extreme);
    const double extreme = extremeOf<double>(extremes);
    if (extreme == 0) return std::nullopt;
    const auto isExtreme = [extreme](double value) { return value == extreme || std::isnan(value); };
    const int64_t index = std::ranges::find_if(extremes, isExtreme) - extremes.begin();
    return Picture::Cell{index / columns, index % columns};
}

}  // namespace

void poolCells(const Source& source, Picture& picture, Job& job) {
    const std::vector<PooledCell> cells = fitsFloat(source.dtype())
                                              ? pooledCellsOf<float>(source, picture, job)
                                              : pooledCellsOf<double>(source, picture, job);
    std::vector<PooledCell> rows(picture.rows);
    std::vector<PooledCell> columns(picture.columns);
    for (int64_t i = 0; i < std::ssize(cells); ++i) {
        rows[i / picture.columns].addSquaresOf(cells[i]);
        columns[i % picture.columns].addSquaresOf(cells[i]);
    }
    picture.values = valuesOfCells(cells, picture.pooling);
    picture.extremeCell = cellWithExtreme(cells, picture.columns);
    picture.rowProfile = valuesOfCells(rows, Pooling::RootMeanSquare);
    picture.columnProfile = valuesOfCells(columns, Pooling::RootMeanSquare);
}

}  // namespace lens
