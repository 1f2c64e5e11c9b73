#pragma once

#include <cstdint>
#include <span>

#include "core/values/statistics.h"

/// The scans for which libtorch is too slow; docs/performance.md has the figures. `Real` is float or double.
namespace lens {

template <class Real>
Census takeCensus(std::span<const Real> values);

template <class Real>
Statistics takeStatistics(std::span<const Real> values);

/// How two runs of numbers differ, in fp64. A NaN or an infinity in either leaves a sum that is not finite.
struct Gaps {
    int64_t differing = 0;
    double largest = 0;
    double squared = 0;
    double squaredFirst = 0;  // of the first run's own values
};

template <class Real>
Gaps measureGaps(std::span<const Real> first, std::span<const Real> second);

/// `measureGaps(first, second).squared`, without the cost of the rest.
template <class Real>
double squaredDistance(std::span<const Real> first, std::span<const Real> second);

/// Adds values to equal bins over [low, high], the last bin closed. Others, and NaN, are skipped.
template <class Real>
void countIntoBins(std::span<const Real> values, double low, double high, std::span<int64_t> bins);

/// The value farthest from zero, sign kept, of at least one; a NaN beats all.
template <class Real>
Real extremeOf(std::span<const Real> values);

/// `extremes[i] = extremeOf({extremes[i], values[i]})`.
template <class Real>
void keepExtremes(std::span<const Real> values, std::span<Real> extremes);

/// `sums[i] += values[i]`, and the same for their squares.
template <class Real>
void addWithSquares(std::span<const Real> values, std::span<double> sums, std::span<double> squares);

/// `sums[i] += values[i]`.
template <class Real>
void addInto(std::span<const Real> values, std::span<double> sums);

/// Every NaN comes out with the same bits.
void divideBy(double divisor, std::span<double> values);

/// Cuts each value to 16 bits of precision, the last of which is set if any was lost. A cast to fp16 or bf16
/// through fp32 then rounds it as a direct one would.
void roundToOdd(std::span<double> values);

}  // namespace lens
