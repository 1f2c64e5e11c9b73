#pragma once

#include "core/export/package.h"

namespace lens {

/// It needs inputs with a `universal` state, and the items of `draftUniversal`.
std::shared_ptr<const Package> universalPackage();

}  // namespace lens
