#pragma once

#include "core/formats/storage.h"

namespace lens {

/// Fills `out` with a flat range of a view that is not contiguous: transposed, sliced or expanded.
void readStrided(const StoredTensor& view, Range range, std::byte* out);

/// How much of such a view must be read at once for the runs in its file to be worth a system call each.
int64_t bytesWorthReadingAtOnce(const StoredTensor& view);

}  // namespace lens
