#include "core/values/place.h"

#include <algorithm>
#include <limits>

#include "core/base/text.h"

namespace lens {

Place Place::of(std::string_view name) {
    Place place{.role = std::string(name)};
    std::string_view before;
    size_t roleStart = 0;
    for (size_t start = 0; start < name.size();) {
        const size_t end = std::min(name.find('.', start), name.size());
        const std::string_view word = name.substr(start, end - start);
        constexpr std::string_view kNumbered = "expert_";
        const bool isNumberedExpert = place.isInLayer() && word.starts_with(kNumbered);
        const std::optional<int64_t> number =
            parseDigits(word.substr(isNumberedExpert ? kNumbered.size() : 0));
        if (number && *number < std::numeric_limits<int>::max()) {
            if (!place.isInLayer()) {
                place.stack = name.substr(0, start > 0 ? start - 1 : 0);
                place.layer = static_cast<int>(*number);
                roleStart = std::min(end + 1, name.size());
                place.role = name.substr(roleStart);
            } else if (isNumberedExpert || before.ends_with("experts")) {
                place.expert = static_cast<int>(*number);
                place.role.replace(start - roleStart, word.size(), "*");
                break;
            }
        }
        before = word;
        start = end + 1;
    }
    return place;
}

int64_t expertsStackedIn(std::string_view name, const Shape& shape) {
    constexpr int64_t kMostExperts = 4096;
    const bool isStack = shape.size() == 3 && shape[0] <= kMostExperts && shape[1] > 0 && shape[2] > 0 &&
                         name.find("experts") != std::string_view::npos && Place::of(name).anyExpert() < 0;
    return isStack ? shape[0] : 0;
}

}  // namespace lens
