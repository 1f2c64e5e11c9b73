#include "core/analysis/statistics.h"

#include <cmath>

#include "core/analysis/scan.h"
#include "core/numeric/kernels.h"

namespace lens {
namespace {

struct Bins {
    std::vector<int64_t> counts;

    void merge(const Bins& other) {
        counts.resize(other.counts.size());
        std::ranges::transform(counts, other.counts, counts.begin(), std::plus{});
    }
};

Histogram emptyBinsFor(const Moments& finite, DType dtype) {
    constexpr double kBins = 128;
    if (finite.min == finite.max) {
        const double margin = std::max(0.5, std::abs(finite.min) * 1e-9);
        return {finite.min - margin, finite.max + margin, std::vector<int64_t>(1)};
    }
    if (isFloating(dtype) || dtype >= DType::C32) {
        const double bins =
            std::clamp(std::ceil(2 * std::sqrt(static_cast<double>(finite.count))), 8.0, kBins);
        return {finite.min, finite.max, std::vector<int64_t>(static_cast<size_t>(bins))};
    }
    const double values = finite.max - finite.min + 1;
    const double width = std::ceil(values / kBins);
    const double bins = std::ceil(values / width);
    return {finite.min - 0.5, std::max(finite.max, finite.min - 0.5 + bins * width),
            std::vector<int64_t>(static_cast<size_t>(bins))};
}

}  // namespace

Statistics statisticsOf(const Source& source, Job& job) {
    return scan<Statistics>(
        std::array{ScanTarget{&source}}, job, [&job](const Piece& piece, WorkerBuffers& scratch) {
            Statistics statistics;
            forEachRunOfValues(piece.elements, scratch[0],
                               [&](auto values) { statistics.merge(takeStatistics(values)); });
            job.advance(std::ssize(piece.elements.bytes()));
            return statistics;
        })[0];
}

Histogram histogramOf(const Source& source, const Statistics& statistics, Job& job) {
    if (statistics.finite.count == 0) return {};
    Histogram histogram = emptyBinsFor(statistics.finite, source.dtype());
    const auto countPiece = [&](const Piece& piece, WorkerBuffers& scratch) {
        Bins bins{std::vector<int64_t>(histogram.bins.size())};
        forEachRunOfValues(piece.elements, scratch[0], [&](auto values) {
            countIntoBins(values, histogram.low, histogram.high, bins.counts);
        });
        job.advance(std::ssize(piece.elements.bytes()));
        return bins;
    };
    histogram.bins = scan<Bins>(std::array{ScanTarget{&source}}, job, countPiece)[0].counts;
    return histogram;
}

}  // namespace lens
