#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace lens {

/// `std::hypot`, whose last bit depends on the processor, with the same bits on all.
double hypotenuse(double a, double b);

/// Of finite values, accumulated in fp64.
struct Moments {
    int64_t count = 0;
    double min = std::numeric_limits<double>::infinity();
    double max = -std::numeric_limits<double>::infinity();
    double mean = 0;
    double squaredDeviations = 0;

    void merge(const Moments& other);

    /// Of the whole population, as `std(unbiased=False)`.
    double deviation() const;
    double norm() const;
    double rootMeanSquare() const;
    /// The distance from zero of the value farthest from it.
    double largest() const;
};

struct Census {
    int64_t zeros = 0;
    int64_t nans = 0;
    int64_t infinities = 0;
    int64_t beyondFp16 = 0;  // finite values that fp16 would round to infinity

    void merge(const Census& other);
    int64_t nonFinite() const { return nans + infinities; }
};

struct Statistics {
    int64_t count = 0;
    Moments finite;
    Census census;

    void merge(const Statistics& other) {
        count += other.count;
        finite.merge(other.finite);
        census.merge(other.census);
    }
};

/// Equal bins over the finite values.
struct Histogram {
    double low = 0;
    double high = 0;
    std::vector<int64_t> bins;

    double binWidth() const {
        return high / static_cast<double>(bins.size()) - low / static_cast<double>(bins.size());
    }
};

struct Measurement {
    Statistics statistics;
    Histogram histogram;
    bool isSampled = false;  // of evenly spread runs, not of all elements
};

}  // namespace lens
