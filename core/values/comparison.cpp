#include "core/values/comparison.h"

#include <fmt/format.h>

#include "core/base/text.h"

namespace lens {

std::string Comparison::describe(const Shape& shape) const {
    return fmt::format("{} of {} {}, by up to {:.4g} at {}", formatExact(differing),
                       plural(elementCount(shape), "element"), differing == 1 ? "differs" : "differ", largest,
                       formatPosition(position, shape));
}

}  // namespace lens
