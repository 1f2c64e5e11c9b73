#include "core/numeric/kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "core/numeric/vectorize.h"

namespace lens {
namespace {

constexpr size_t kScanBlock = 4096;
/// A fixed number of separate sums: the compiler may not reorder one, and any CPU adds these alike.
constexpr size_t kLanes = 32;

template <class Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, uint32_t, uint64_t>;

/// Moves the sign to the lowest bit. As integers, these keys order by magnitude, with NaN above infinity.
template <class Real>
BitsOf<Real> magnitudeKey(Real value) {
    const auto bits = std::bit_cast<BitsOf<Real>>(value);
    return bits << 1 | bits >> (sizeof(Real) * 8 - 1);
}

template <class Real>
Real fromMagnitudeKey(BitsOf<Real> key) {
    return std::bit_cast<Real>(static_cast<BitsOf<Real>>(key >> 1 | key << (sizeof(Real) * 8 - 1)));
}

constexpr float kRoundsToHalfInfinity = 65520;

/// Reorders the bits of a float so that integers, which the compiler can vectorize, compare as it does. A NaN
/// lands beyond the infinity of its sign. Applied twice, it changes nothing.
template <class Signed>
Signed flipIfNegative(Signed bits) {
    return bits ^ (bits >> (sizeof(Signed) * 8 - 1) & std::numeric_limits<Signed>::max());
}

template <class Real>
struct Bounds {
    Real min = 0;
    Real max = 0;
    int64_t zeros = 0;
};

template <class Real>
Bounds<Real> boundsOf(std::span<const Real> block) {
    using Signed = std::make_signed_t<BitsOf<Real>>;
    return vectorized([block] {
        Signed least = std::numeric_limits<Signed>::max();
        Signed most = std::numeric_limits<Signed>::min();
        Signed zeros = 0;
        for (const Real value : block) {
            const Signed key = flipIfNegative(std::bit_cast<Signed>(value));
            least = std::min(least, key);
            most = std::max(most, key);
            zeros += value == 0 ? 1 : 0;
        }
        return Bounds<Real>{std::bit_cast<Real>(flipIfNegative(least)),
                            std::bit_cast<Real>(flipIfNegative(most)), zeros};
    });
}

/// Sums the distances from the first value. That takes one pass, and loses nothing when the mean is large
/// against the spread.
template <class Real>
Moments momentsOfFinite(std::span<const Real> block, const Bounds<Real>& bounds) {
    struct Lanes {
        std::array<double, kLanes> sums{};
        std::array<double, kLanes> squares{};
    };
    const double origin = block[0];
    const Lanes lanes = vectorized([in = block.data(), count = block.size(), origin] {
        Lanes running;
        const auto add = [&](size_t index, size_t lane) {
            const double distance = in[index] - origin;
            running.sums[lane] += distance;
            running.squares[lane] += distance * distance;
        };
        size_t done = 0;
        for (; done + kLanes <= count; done += kLanes) {
            for (size_t lane = 0; lane < kLanes; ++lane) add(done + lane, lane);
        }
        for (size_t lane = 0; lane < count % kLanes; ++lane) add(done + lane, lane);
        return running;
    });
    const double sum = std::accumulate(lanes.sums.begin(), lanes.sums.end(), 0.0);
    const double squares = std::accumulate(lanes.squares.begin(), lanes.squares.end(), 0.0);
    const double meanDistance = sum / static_cast<double>(block.size());
    return {std::ssize(block), bounds.min, bounds.max, origin + meanDistance,
            std::isinf(squares) ? squares : std::max(0.0, squares - sum * meanDistance)};
}

template <class Real>
Statistics statisticsOfBlock(std::span<const Real> block) {
    const Bounds<Real> bounds = boundsOf(block);
    if (bounds.min > -kRoundsToHalfInfinity && bounds.max < kRoundsToHalfInfinity)
        return {std::ssize(block), momentsOfFinite(block, bounds), {.zeros = bounds.zeros}};

    Statistics statistics{.count = std::ssize(block), .census = takeCensus(block)};
    std::vector<Real> finite;
    std::ranges::copy_if(block, std::back_inserter(finite), [](Real value) { return std::isfinite(value); });
    if (!finite.empty()) statistics.finite = momentsOfFinite<Real>(finite, boundsOf<Real>(finite));
    return statistics;
}

}  // namespace

template <class Real>
Statistics takeStatistics(std::span<const Real> values) {
    Statistics total;
    for (size_t done = 0; done < values.size(); done += kScanBlock)
        total.merge(statisticsOfBlock(values.subspan(done, std::min(kScanBlock, values.size() - done))));
    return total;
}

template <class Real>
Census takeCensus(std::span<const Real> values) {
    constexpr Real kInfinity = std::numeric_limits<Real>::infinity();
    Census total;
    for (size_t done = 0; done < values.size(); done += kScanBlock) {
        total.merge(vectorized([block = values.subspan(done, std::min(kScanBlock, values.size() - done))] {
            int32_t zeros = 0;  // narrow counters fill the vector lanes
            int32_t nans = 0;
            int32_t infinities = 0;
            int32_t large = 0;
            for (const Real value : block) {
                const Real size = std::abs(value);
                zeros += size == 0 ? 1 : 0;
                nans += std::isnan(size) ? 1 : 0;
                infinities += size == kInfinity ? 1 : 0;
                large += size >= kRoundsToHalfInfinity ? 1 : 0;
            }
            return Census{zeros, nans, infinities, large - infinities};
        }));
    }
    return total;
}

template <class Real>
Gaps measureGaps(std::span<const Real> first, std::span<const Real> second) {
    struct Lanes {
        std::array<double, kLanes> differing{};
        std::array<double, kLanes> largest{};
        std::array<double, kLanes> squared{};
        std::array<double, kLanes> squaredFirst{};
    };
    const Lanes lanes = vectorized([a = first.data(), b = second.data(), count = first.size()] {
        Lanes sums;
        const auto add = [&](size_t index, size_t lane) {
            const double value = a[index];
            const double gap = std::abs(b[index] - value);
            sums.differing[lane] += gap != 0 ? 1.0 : 0.0;
            sums.largest[lane] = gap > sums.largest[lane] ? gap : sums.largest[lane];
            sums.squared[lane] += gap * gap;
            sums.squaredFirst[lane] += value * value;
        };
        size_t done = 0;
        for (; done + kLanes <= count; done += kLanes) {
            for (size_t lane = 0; lane < kLanes; ++lane) add(done + lane, lane);
        }
        for (size_t lane = 0; lane < count % kLanes; ++lane) add(done + lane, lane);
        return sums;
    });

    Gaps gaps;
    for (size_t lane = 0; lane < kLanes; ++lane) {
        gaps.differing += static_cast<int64_t>(lanes.differing[lane]);
        gaps.largest = std::max(gaps.largest, lanes.largest[lane]);
        gaps.squared += lanes.squared[lane];
        gaps.squaredFirst += lanes.squaredFirst[lane];
    }
    return gaps;
}

template <class Real>
double squaredDistance(std::span<const Real> first, std::span<const Real> second) {
    const auto lanes = vectorized([a = first.data(), b = second.data(), count = first.size()] {
        std::array<double, kLanes> sums{};
        const auto add = [&](size_t index, size_t lane) {
            const double gap = static_cast<double>(b[index]) - a[index];
            sums[lane] += gap * gap;
        };
        size_t done = 0;
        for (; done + kLanes <= count; done += kLanes) {
            for (size_t lane = 0; lane < kLanes; ++lane) add(done + lane, lane);
        }
        for (size_t lane = 0; lane < count % kLanes; ++lane) add(done + lane, lane);
        return sums;
    });
    return std::accumulate(lanes.begin(), lanes.end(), 0.0);
}

template <class Real>
void countIntoBins(std::span<const Real> values, double low, double high, std::span<int64_t> bins) {
    const auto binCount = static_cast<int32_t>(bins.size());
    // Halved, so that the width of the range is finite even between the largest doubles.
    const double scale = std::min(binCount / (high / 2 - low / 2), std::numeric_limits<double>::max());
    // Neighbouring weights fall in the same few bins; separate tallies keep their updates independent.
    constexpr size_t kTallies = 4;
    std::vector<int64_t> tallies((bins.size() + 1) * kTallies);
    std::array<int32_t, kScanBlock> chosen;
    for (size_t done = 0; done < values.size(); done += kScanBlock) {
        const size_t count = std::min(kScanBlock, values.size() - done);
        vectorized([=, in = values.data() + done, out = chosen.data()] {
            const double last = binCount - 1;
            const double skipped = binCount;
            for (size_t i = 0; i < count; ++i) {
                const double value = in[i];
                const double place = (value / 2 - low / 2) * scale;
                double bin = place < last ? place : last;
                bin = value >= low ? bin : skipped;
                out[i] = static_cast<int32_t>(value <= high ? bin : skipped);
            }
        });
        for (size_t i = 0; i < count; ++i)
            ++tallies[static_cast<size_t>(chosen[i]) * kTallies + i % kTallies];
    }
    for (size_t i = 0; i < bins.size() * kTallies; ++i) bins[i / kTallies] += tallies[i];
}

template <class Real>
Real extremeOf(std::span<const Real> values) {
    return fromMagnitudeKey<Real>(vectorized([values] {
        BitsOf<Real> largest = 0;
        for (const Real value : values) largest = std::max(largest, magnitudeKey(value));
        return largest;
    }));
}

template <class Real>
void keepExtremes(std::span<const Real> values, std::span<Real> extremes) {
    vectorized([in = values.data(), kept = extremes.data(), count = values.size()] {
        for (size_t i = 0; i < count; ++i) {
            kept[i] = fromMagnitudeKey<Real>(std::max(magnitudeKey(in[i]), magnitudeKey(kept[i])));
        }
    });
}

template <class Real>
void addWithSquares(std::span<const Real> values, std::span<double> sums, std::span<double> squares) {
    vectorized([in = values.data(), sum = sums.data(), square = squares.data(), count = values.size()] {
        for (size_t i = 0; i < count; ++i) {
            const double value = in[i];
            sum[i] += value;
            square[i] += value * value;
        }
    });
}

template <class Real>
void addInto(std::span<const Real> values, std::span<double> sums) {
    vectorized([in = values.data(), sum = sums.data(), count = values.size()] {
        for (size_t i = 0; i < count; ++i) sum[i] += in[i];
    });
}

void divideBy(double divisor, std::span<double> values) {
    vectorized([divisor, values] {
        for (double& value : values) value = withStandardNan(value / divisor);
    });
}

void roundToOdd(std::span<double> values) {
    constexpr uint64_t kLost = (uint64_t{1} << 37) - 1;
    vectorized([values] {
        for (double& value : values) {
            const auto bits = std::bit_cast<uint64_t>(value);
            value = std::bit_cast<double>((bits | ((bits & kLost) + kLost)) & ~kLost);
        }
    });
}

template void addInto(std::span<const float>, std::span<double>);
template void addInto(std::span<const double>, std::span<double>);
template double squaredDistance(std::span<const float>, std::span<const float>);
template double squaredDistance(std::span<const double>, std::span<const double>);
template void addWithSquares(std::span<const float>, std::span<double>, std::span<double>);
template void addWithSquares(std::span<const double>, std::span<double>, std::span<double>);
template Statistics takeStatistics(std::span<const float>);
template Statistics takeStatistics(std::span<const double>);
template Census takeCensus(std::span<const float>);
template Census takeCensus(std::span<const double>);
template Gaps measureGaps(std::span<const float>, std::span<const float>);
template Gaps measureGaps(std::span<const double>, std::span<const double>);
template void countIntoBins(std::span<const float>, double, double, std::span<int64_t>);
template void countIntoBins(std::span<const double>, double, double, std::span<int64_t>);
template float extremeOf(std::span<const float>);
template double extremeOf(std::span<const double>);
template void keepExtremes(std::span<const float>, std::span<float>);
template void keepExtremes(std::span<const double>, std::span<double>);

}  // namespace lens
