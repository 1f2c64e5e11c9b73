#include "core/analysis/picture.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/analysis/pooling.h"
#include "core/base/checked.h"

namespace lens {
namespace {

Pooling readablePoolingOf(const Picture& picture) {
    constexpr int64_t kFewElements = 4;
    return picture.rowStep * picture.columnStep <= kFewElements ? Pooling::Extreme : Pooling::RootMeanSquare;
}

/// Reorders the values, of which there must be one.
double quantileOf(std::vector<double>& values, double fraction) {
    const auto chosen = values.begin() + std::llround(fraction * static_cast<double>(values.size() - 1));
    std::ranges::nth_element(values, chosen);
    return *chosen;
}

/// Zero is far away when the middle half of the values lies well to one side of it.
double centreOf(std::vector<double>& values) {
    const double median = quantileOf(values, 0.5);
    const double spread = quantileOf(values, 0.75) - quantileOf(values, 0.25);
    return std::abs(median) > 2 * spread ? median : 0;
}

void chooseScale(Picture& picture) {
    std::vector<double> values;
    for (int64_t i = 0; i < std::ssize(picture.values); ++i) {
        const bool isPadding =
            picture.firstIndexOf({i / picture.columns, i % picture.columns}) >= picture.matrix.count;
        if (!isPadding && std::isfinite(picture.values[i])) values.push_back(picture.values[i]);
    }
    if (values.empty()) return;
    picture.centre = centreOf(values);
    // Stretched over all the colours, the small ripple of pooled noise would look like static again.
    const double least = picture.pooling == Pooling::RootMeanSquare ? picture.centre / 5 : 0;
    for (double& value : values) value = std::abs(value - picture.centre);
    for (size_t i = 0; i < Picture::kFractions.size(); ++i)
        picture.magnitudes[i] = std::max(quantileOf(values, Picture::kFractions[i]), least);
}

/// Null if the element is lost, or past the end.
const InputFile* fileOfElement(const Source& source, int64_t index) {
    const InputFile* file = nullptr;
    source.visitParts(clampedTo({index, 1}, source.count()), [&file](const Part& part) {
        if (file == nullptr && part.storage != nullptr) file = &part.storage->file();
    });
    return file;
}

std::string holderOfFile(const InputFile& input, const Checkpoint* checkpoint) {
    if (checkpoint == nullptr) return {};
    for (const CheckpointFile& file : checkpoint->files) {
        if (file.path.native() == input.path().native()) return file.holder(checkpoint->facts.grid);
    }
    return {};
}

void findHolders(const Source& source, const Checkpoint* checkpoint, Picture& picture, const Job& job) {
    std::unordered_map<const InputFile*, int> numbers{{nullptr, 0}};
    for (int64_t row = 0; row < picture.rows; ++row) {
        job.throwIfCancelled();
        for (int64_t column = 0; column < picture.columns; ++column) {
            const InputFile* file = fileOfElement(source, picture.firstIndexOf({row, column}));
            const auto [known, isNew] = numbers.try_emplace(file, static_cast<int>(numbers.size()));
            if (isNew) picture.holderNames.push_back(holderOfFile(*file, checkpoint));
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
                  const Checkpoint* checkpoint) {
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
    picture.pooling =
        picture.isPooled() ? request.pooling.value_or(readablePoolingOf(picture)) : Pooling::Extreme;
    poolCells(source, picture, job);
    chooseScale(picture);
    findHolders(source, checkpoint, picture, job);
    picture.rankEdges = edgesBetweenHolders(picture);
    return picture;
}

}  // namespace lens
