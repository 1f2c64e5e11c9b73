#pragma once

#include <string>
#include <vector>

#include "core/layouts/reading.h"

namespace lens {

/// Nothing if there are no names.
std::optional<Finding> findingOfExtraState(std::vector<std::string> names);

/// Warns, if there are any names, that these modules' extra state is left out.
void reportExtraState(Reading& reading, std::vector<std::string> names);

}  // namespace lens
