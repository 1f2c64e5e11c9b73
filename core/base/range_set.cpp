#include "core/base/range_set.h"

#include <algorithm>

namespace lens {

void RangeSet::add(Range range) {
    int64_t first = range.first;
    int64_t end = range.end();
    auto next = firstByEnd_.lower_bound(first);
    for (; next != firstByEnd_.end() && next->second <= end; next = firstByEnd_.erase(next)) {
        first = std::min(first, next->second);
        end = std::max(end, next->first);
    }
    firstByEnd_.emplace_hint(next, end, first);
}

bool RangeSet::contains(Range range) const {
    const auto run = firstByEnd_.lower_bound(range.end());
    return run != firstByEnd_.end() && run->second <= range.first;
}

std::vector<Range> RangeSet::gapsIn(Range range) const {
    std::vector<Range> gaps;
    int64_t at = range.first;
    for (auto next = firstByEnd_.upper_bound(at); next != firstByEnd_.end() && next->second < range.end();
         ++next) {
        if (next->second > at) gaps.push_back({at, next->second - at});
        at = next->first;
    }
    if (at < range.end()) gaps.push_back({at, range.end() - at});
    return gaps;
}

std::vector<Range> RangeSet::ranges() const {
    std::vector<Range> all;
    all.reserve(firstByEnd_.size());
    for (const auto& [end, first] : firstByEnd_) all.push_back({first, end - first});
    return all;
}

}  // namespace lens
