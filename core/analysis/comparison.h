#pragma once

#include <string>

#include "core/base/job.h"
#include "core/model/source.h"

namespace lens {

/// By value: the dtypes may differ, and a NaN equals a NaN.
struct Comparison {
    int64_t differing = 0;
    double largest = 0;    // infinite where only one side is finite
    int64_t position = 0;  // of the largest, as a flat index
    double relative = 0;   // the norm of the difference over that of the first

    /// "3 of 1,536 elements differ, by up to 0.5 at [3, 5]".
    std::string describe(const Shape& shape) const;
};

/// Both take sources of one shape. The first stops at the first difference.
bool areEqual(const Source& a, const Source& b, Job& job);
Comparison compare(const Source& a, const Source& b, Job& job);

/// Whether `narrow` is what `wide` rounds to.
bool roundsTo(const SourcePtr& wide, const Source& narrow, Job& job);

}  // namespace lens
