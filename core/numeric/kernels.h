#pragma once

#include <cstdint>
#include <span>

/// The scans for which libtorch is too slow; docs/performance.md has the figures. `Real` is float or double.
namespace lens {

struct Census {
    int64_t zeros = 0;
    int64_t nans = 0;
    int64_t infinities = 0;
    int64_t beyondFp16 = 0;  // finite values that fp16 would round to infinity

    void merge(const Census& other);
    int64_t nonFinite() const { return nans + infinities; }
};

template <class Real>
Census takeCensus(std::span<const Real> values);

/// Adds values to equal bins over [low, high], the last bin closed. Others, and NaN, are skipped.
template <class Real>
void countIntoBins(std::span<const Real> values, double low, double high, std::span<int64_t> bins);

/// The value farthest from zero, sign kept, of at least one; a NaN beats all.
template <class Real>
Real extremeOf(std::span<const Real> values);

/// `extremes[i] = extremeOf({extremes[i], values[i]})`.
template <class Real>
void keepExtremes(std::span<const Real> values, std::span<Real> extremes);

}  // namespace lens
