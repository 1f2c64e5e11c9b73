#include "core/analysis/statistics.h"

#include <cmath>

#include "core/analysis/chunks.h"

namespace lens {
namespace {

template <class Real>
void accumulate(std::span<const Real> values, Statistics& into) {
    const Census census = takeCensus(values);
    into.census.merge(census);
    std::vector<Real> finite;
    if (census.nonFinite() > 0) {
        std::ranges::copy_if(values, std::back_inserter(finite),
                             [](Real value) { return std::isfinite(value); });
        values = finite;
    }
    if (!values.empty()) into.finite.merge(arithmetic().moments(values));
}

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

Census censusOf(const Source& source, Job& job) {
    std::vector<Census> shares(job.threads());
    forEachChunkOfValues(source, job,
                         [&](auto values, int worker) { shares[worker].merge(takeCensus(values)); });
    Census total;
    for (const Census& share : shares) total.merge(share);
    return total;
}

Statistics statisticsOf(const Source& source, Job& job) {
    std::vector<Statistics> shares(job.threads());
    forEachChunkOfValues(source, job, [&](auto values, int worker) { accumulate(values, shares[worker]); });
    Statistics total{.count = source.count()};
    for (const Statistics& share : shares) {
        total.finite.merge(share.finite);
        total.census.merge(share.census);
    }
    return total;
}

Histogram histogramOf(const Source& source, const Statistics& statistics, Job& job) {
    if (statistics.finite.count == 0) return {};
    Histogram total = emptyBinsFor(statistics.finite, source.dtype());
    std::vector<std::vector<int64_t>> shares(job.threads(), total.bins);
    forEachChunkOfValues(source, job, [&](auto values, int worker) {
        countIntoBins(values, total.low, total.high, shares[worker]);
    });
    for (const auto& share : shares)
        std::ranges::transform(total.bins, share, total.bins.begin(), std::plus{});
    return total;
}

}  // namespace lens
