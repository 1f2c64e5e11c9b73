#pragma once

#include <algorithm>
#include <cmath>

namespace lens::ui {

/// The values that a heat map's colours span: `limit` to each side of the centre.
struct ColorSpan {
    /// One that holds both, so that two maps can share it.
    static ColorSpan around(const ColorSpan& a, const ColorSpan& b) {
        const double centre = a.centre == 0 || b.centre == 0 ? 0 : a.centre / 2 + b.centre / 2;
        return {centre,
                std::max(std::abs(a.centre - centre) + a.limit, std::abs(b.centre - centre) + b.limit)};
    }

    bool operator==(const ColorSpan&) const = default;

    double centre = 0;
    double limit = 0;
};

}  // namespace lens::ui
