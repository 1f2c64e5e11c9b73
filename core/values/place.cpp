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
        const std::optional<int64_t> number = parseDigits(word);
        if (number && *number < std::numeric_limits<int>::max()) {
            if (!place.isInLayer()) {
                place.stack = name.substr(0, start > 0 ? start - 1 : 0);
                place.layer = static_cast<int>(*number);
                roleStart = std::min(end + 1, name.size());
                place.role = name.substr(roleStart);
            } else if (before.ends_with("experts")) {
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

}  // namespace lens
