#include "core/analysis/picture.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "core/analysis/chunks.h"
#include "core/numeric/kernels.h"

namespace lens {
namespace {

Range clampedTo(Range range, int64_t size) {
    const int64_t first = std::clamp<int64_t>(range.first, 0, size);
    return {first, std::clamp<int64_t>(range.end(), first, size) - first};
}

/// Pools bands of rows into the cells of one picture row each. One per thread.
template <class Real>
class BandPooler {
public:
    void pool(const Source& source, Range rows, Picture& picture, int64_t cellRow, const Job& job) {
        const Range all = picture.region.columns;
        std::vector<Real> cells(picture.columns);
        for (int64_t done = 0; done < all.count; done += kChunkElements) {
            const Range columns{all.first + done, std::min(kChunkElements, all.count - done)};
            extremes_.assign(columns.count, 0);
            const int64_t rowsAtOnce = kChunkElements / columns.count;
            for (int64_t row = rows.first; row < rows.end(); row += rowsAtOnce) {
                job.throwIfCancelled();
                const auto values = readBlock(source, picture.matrix,
                                              {{row, std::min(rowsAtOnce, rows.end() - row)}, columns});
                for (size_t at = 0; at < values.size(); at += columns.count)
                    keepExtremes(values.subspan(at, columns.count), std::span(extremes_));
            }
            for (int64_t at = 0; at < columns.count;) {
                const int64_t cell = (done + at) / picture.columnStep;
                const int64_t end = std::min((cell + 1) * picture.columnStep - done, columns.count);
                const Real extreme = extremeOf(std::span<const Real>(extremes_).subspan(at, end - at));
                keepExtremes(std::span(&extreme, 1), std::span(&cells[cell], 1));
                at = end;
            }
        }
        std::ranges::copy(cells, picture.values.begin() + cellRow * picture.columns);
    }

private:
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
        return decoder_.decode<Real>(source.dtype(), raw, count);
    }

    Buffer raw_;
    ReadBatch batch_;
    ValueReader decoder_;
    std::vector<Real> extremes_;
};

template <class Real>
void poolCells(const Source& source, Picture& picture, Job& job) {
    constexpr int64_t kSampleElements = 2'000'000;
    const int64_t rowsAlike =
        picture.isSampled ? ceilDivide(picture.rows * picture.region.columns.count, kSampleElements) : 1;
    std::vector<BandPooler<Real>> poolers(job.threads());
    job.parallelFor(ceilDivide(picture.rows, rowsAlike), [&](int64_t index, int worker) {
        const int64_t cellRow = index * rowsAlike;
        Range rows = picture.elementsOf({cellRow, 0}).rows;
        if (picture.isSampled) rows.count = 1;
        poolers[worker].pool(source, rows, picture, cellRow, job);
        const auto pooled = picture.values.begin() + cellRow * picture.columns;
        for (int64_t copy = 1; copy < std::min(rowsAlike, picture.rows - cellRow); ++copy) {
            std::copy_n(pooled, picture.columns, pooled + copy * picture.columns);
        }
        job.advance(rows.count * picture.region.columns.count * sizeOf(source.dtype()));
    });
}

std::vector<Picture::Edge> edgesBetweenRanks(const Source& source, const Picture& picture, const Job& job) {
    std::vector<Picture::Edge> edges;
    std::vector<const InputFile*> above;
    for (int64_t row = 0; row < picture.rows; ++row) {
        job.throwIfCancelled();
        std::vector<const InputFile*> files;
        for (int64_t column = 0;
             column < picture.columns && picture.firstIndexOf({row, column}) < source.count(); ++column) {
            files.push_back(fileOfElement(source, picture.firstIndexOf({row, column})));
            const auto [rows, columns] = picture.elementsOf({row, column});
            const Picture::Cell corner{rows.first, columns.first};
            if (column > 0 && files[column] != files[column - 1])
                edges.push_back({corner, {rows.end(), columns.first}});
            if (row == 0 || files[column] == above[column]) continue;
            const bool continues = !edges.empty() && edges.back().from.row == corner.row &&
                                   edges.back().to.row == corner.row &&
                                   edges.back().to.column == corner.column;
            if (!continues) edges.push_back({corner, corner});
            edges.back().to.column = columns.end();
        }
        above = std::move(files);
    }
    return edges;
}

}  // namespace

MatrixShape::MatrixShape(const Shape& shape) : count(elementCount(shape)) {
    if (count == 0) return;
    if (shape.size() < 2) {
        constexpr int64_t kShortestRow = 32;
        const auto side = std::bit_ceil(static_cast<uint64_t>(std::sqrt(static_cast<double>(count))));
        columns = std::min(count, std::max(kShortestRow, static_cast<int64_t>(side)));
        rows = ceilDivide(count, columns);
        return;
    }
    int64_t leading = 1;
    for (size_t split = 1; split < shape.size(); ++split) {
        leading *= shape[split - 1];
        if (rows > 0 && std::max(leading, count / leading) >= std::max(rows, columns)) continue;
        rows = leading;
        columns = count / leading;
        rowDimensions = split;
    }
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

double Picture::magnitudeAt(double fraction) const {
    std::vector<double> magnitudes;
    for (const double value : values) {
        if (std::isfinite(value)) magnitudes.push_back(std::abs(value));
    }
    if (magnitudes.empty()) return 0;
    const auto chosen =
        magnitudes.begin() + std::llround(fraction * static_cast<double>(magnitudes.size() - 1));
    std::ranges::nth_element(magnitudes, chosen);
    return *chosen;
}

std::optional<Picture::Cell> Picture::extremeCell() const {
    const double extreme = values.empty() ? 0 : extremeOf(std::span(values));
    if (extreme == 0) return std::nullopt;
    const int64_t index =
        std::ranges::find_if(values, [&](double value) { return value == extreme || std::isnan(value); }) -
        values.begin();
    return Cell{index / columns, index % columns};
}

Picture pictureOf(const Source& source, const PictureRequest& request, Job& job) {
    Picture picture{.matrix = MatrixShape(source.shape())};
    picture.region = {clampedTo(request.region.rows, picture.matrix.rows),
                      clampedTo(request.region.columns, picture.matrix.columns)};
    const auto [rows, columns] = picture.region;
    if (rows.count == 0 || columns.count == 0) return picture;

    constexpr int64_t kQuickEnough = 4'000'000;
    picture.isSampled = request.mayBeSampled && rows.count * columns.count > kQuickEnough;
    picture.rowStep = ceilDivide(rows.count, request.mostRows);
    picture.columnStep = ceilDivide(columns.count, request.mostColumns);
    picture.rows = ceilDivide(rows.count, picture.rowStep);
    picture.columns = ceilDivide(columns.count, picture.columnStep);
    picture.values.resize(picture.rows * picture.columns);
    if (fitsFloat(source.dtype())) {
        poolCells<float>(source, picture, job);
    } else {
        poolCells<double>(source, picture, job);
    }
    picture.rankEdges = edgesBetweenRanks(source, picture, job);
    return picture;
}

const InputFile* fileOfElement(const Source& source, int64_t index) {
    const InputFile* file = nullptr;
    source.visitParts({index, 1}, [&file](const Part& part) {
        if (file == nullptr && part.storage != nullptr) file = &part.storage->file();
    });
    return file;
}

}  // namespace lens
