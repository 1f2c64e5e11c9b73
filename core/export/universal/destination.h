#pragma once

#include "core/export/destination.h"
#include "core/formats/receipt.h"

namespace lens {

/// An earlier universal checkpoint under the same tag, and the files that an earlier one brought along.
/// Another tag's folder stays. The destination is often one that a trainer writes to, so this throws if any
/// other file would have to go.
NameSet namesThatUniversalReplaces(const Placement& plan, const Receipt* earlier);

}  // namespace lens
