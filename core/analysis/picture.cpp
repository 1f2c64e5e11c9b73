#include "core/analysis/picture.h"

#include <cmath>
#include <cstring>
#include <unordered_map>

#include "core/base/checked.h"
#include "core/model/elements.h"
#include "core/numeric/kernels.h"

namespace lens {
namespace {

/// Small enough to stay in a core's cache.
constexpr int64_t kPooledAtOnce = int64_t{1} << 16;

/// Pools bands of rows into the cells of one picture row each. One per thread.
template <class Real>
class BandPooler {
public:
    void pool(const Source& source, Range rows, Picture& picture, int64_t cellRow, const Job& job) {
        const Range all = picture.region.columns;
        std::vector<Real> cells(picture.columns);
        for (int64_t done = 0; done < all.count; done += kPooledAtOnce) {
            const Range columns{all.first + done, std::min(kPooledAtOnce, all.count - done)};
            extremes_.assign(columns.count, 0);
            const int64_t rowsAtOnce = kPooledAtOnce / columns.count;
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
        return Elements{source.dtype(), raw, count}.as<Real>(decoded_);
    }

    Buffer raw_;
    ReadBatch batch_;
    Buffer decoded_;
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

void measureCells(Picture& picture) {
    std::vector<double> magnitudes;
    for (const double value : picture.values) {
        if (std::isfinite(value)) magnitudes.push_back(std::abs(value));
    }
    for (size_t i = 0; i < Picture::kFractions.size() && !magnitudes.empty(); ++i) {
        const auto chosen = magnitudes.begin() +
                            std::llround(Picture::kFractions[i] * static_cast<double>(magnitudes.size() - 1));
        std::ranges::nth_element(magnitudes, chosen);
        picture.magnitudes[i] = *chosen;
    }

    const double extreme = extremeOf<double>(picture.values);
    if (extreme == 0) return;
    const auto isExtreme = [extreme](double value) { return value == extreme || std::isnan(value); };
    const int64_t index = std::ranges::find_if(picture.values, isExtreme) - picture.values.begin();
    picture.extremeCell = Picture::Cell{index / picture.columns, index % picture.columns};
}

/// Null if the element is lost, or past the end.
const InputFile* fileOfElement(const Source& source, int64_t index) {
    const InputFile* file = nullptr;
    source.visitParts(clampedTo({index, 1}, source.count()), [&file](const Part& part) {
        if (file == nullptr && part.storage != nullptr) file = &part.storage->file();
    });
    return file;
}

std::string holderOfFile(const InputFile& input, std::span<const CheckpointFile> files) {
    for (const CheckpointFile& file : files) {
        if (file.path.native() == input.path().native()) return file.holder();
    }
    return {};
}

void findHolders(const Source& source, std::span<const CheckpointFile> files, Picture& picture,
                 const Job& job) {
    std::unordered_map<const InputFile*, int> numbers{{nullptr, 0}};
    for (int64_t row = 0; row < picture.rows; ++row) {
        job.throwIfCancelled();
        for (int64_t column = 0; column < picture.columns; ++column) {
            const InputFile* file = fileOfElement(source, picture.firstIndexOf({row, column}));
            const auto [known, isNew] = numbers.try_emplace(file, static_cast<int>(numbers.size()));
            if (isNew) picture.holderNames.push_back(holderOfFile(*file, files));
            picture.holders.push_back(known->second);
        }
    }
}

std::vector<Picture::Edge> edgesBetweenHolders(const Picture& picture) {
    std::vector<Picture::Edge> edges;
    for (int64_t row = 0; row < picture.rows; ++row) {
        for (int64_t column = 0; column < picture.columns; ++column) {
            if (picture.firstIndexOf({row, column}) >= picture.matrix.count) break;
            const int64_t cell = row * picture.columns + column;
            const auto [rows, columns] = picture.elementsOf({row, column});
            const Picture::Cell corner{rows.first, columns.first};
            if (column > 0 && picture.holders[cell] != picture.holders[cell - 1]) {
                edges.push_back({corner, {rows.end(), columns.first}});
            }
            if (row == 0 || picture.holders[cell] == picture.holders[cell - picture.columns]) continue;

            const bool continuesALine = !edges.empty() && edges.back().from.row == corner.row &&
                                        edges.back().to.row == corner.row &&
                                        edges.back().to.column == corner.column;
            if (!continuesALine) edges.push_back({corner, corner});
            edges.back().to.column = columns.end();
        }
    }
    return edges;
}

}  // namespace

Picture pictureOf(const Source& source, const PictureRequest& request, Job& job,
                  std::span<const CheckpointFile> files) {
    Picture picture{.matrix = MatrixShape::of(source.shape())};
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
    measureCells(picture);
    findHolders(source, files, picture, job);
    picture.rankEdges = edgesBetweenHolders(picture);
    return picture;
}

}  // namespace lens
