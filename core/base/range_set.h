#pragma once

#include <map>
#include <vector>

#include "core/base/shape.h"

namespace lens {

/// A set of numbers, kept as its longest runs.
class RangeSet {
public:
    void add(Range range);

    bool contains(Range range) const;

    /// The parts of `range` that are not in the set, in order.
    std::vector<Range> gapsIn(Range range) const;
    std::vector<Range> ranges() const;
    size_t runCount() const { return firstByEnd_.size(); }

private:
    std::map<int64_t, int64_t> firstByEnd_;
};

}  // namespace lens
