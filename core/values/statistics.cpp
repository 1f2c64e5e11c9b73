#include "core/values/statistics.h"

#include <algorithm>
#include <cmath>

namespace lens {

double hypotenuse(double a, double b) {
    if (!std::isfinite(a) || !std::isfinite(b)) return std::hypot(a, b);
    int exponent = 0;  // scaled, so that no square overflows
    std::frexp(std::max(std::abs(a), std::abs(b)), &exponent);
    const double x = std::ldexp(a, -exponent);
    const double y = std::ldexp(b, -exponent);
    return std::ldexp(std::sqrt(x * x + y * y), exponent);
}

void Moments::merge(const Moments& other) {
    if (other.count == 0) return;
    const double otherShare = static_cast<double>(other.count) / static_cast<double>(count + other.count);
    const double step = other.mean - mean;
    squaredDeviations += other.squaredDeviations + step * static_cast<double>(count) * otherShare * step;
    mean += step * otherShare;
    count += other.count;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
}

double Moments::deviation() const {
    return count > 0 ? std::sqrt(squaredDeviations / static_cast<double>(count)) : 0;
}

double Moments::norm() const {
    return hypotenuse(std::sqrt(squaredDeviations), mean * std::sqrt(static_cast<double>(count)));
}

double Moments::rootMeanSquare() const {
    return hypotenuse(deviation(), mean);
}

double Moments::largest() const {
    return count > 0 ? std::max(std::abs(min), std::abs(max)) : 0;
}

void Census::merge(const Census& other) {
    zeros += other.zeros;
    nans += other.nans;
    infinities += other.infinities;
    beyondFp16 += other.beyondFp16;
}

}  // namespace lens
