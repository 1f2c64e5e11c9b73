#pragma once

#include <cstdint>
#include <vector>

#include "core/io/descriptor.h"

namespace lens {

/// One more than the highest number of a special or added token, in the first of these folders that lists
/// any. Zero if none does, or if its files cannot be read.
int64_t tokensInTokenizer(const std::vector<fs::path>& folders);

}  // namespace lens
