#include "core/formats/architectures.h"

#include <algorithm>

namespace lens {

bool Architecture::isConv1D(std::string_view module) const {
    return std::ranges::count(conv1dModules, module.substr(module.rfind('.') + 1)) > 0;
}

}  // namespace lens
