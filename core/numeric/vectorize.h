#pragma once

#include <cmath>
#include <limits>

namespace lens {

/// For results that are exported. Processors differ in the sign of Inf - Inf, and in which of two NaNs they
/// keep.
template <class Real>
Real withStandardNan(Real value) {
    return std::isnan(value) ? std::numeric_limits<Real>::quiet_NaN() : value;
}

#ifdef __x86_64__

inline bool cpuHasAvx2() {
    static const bool has = __builtin_cpu_supports("avx2");  // every such CPU has F16C too
    return has;
}

template <class Loop>
[[gnu::target("avx2,f16c"), gnu::flatten]] auto runWithAvx2(Loop loop) {
    return loop();
}

/// Compiles a loop twice, and runs the build that suits this CPU. Both give the same bits.
template <class Loop>
auto vectorized(Loop loop) {
    return cpuHasAvx2() ? runWithAvx2(loop) : loop();
}

#else

template <class Loop>
auto vectorized(Loop loop) {
    return loop();
}

#endif

}  // namespace lens
