// What a bounded number of values says of tensors whose relation no file records.

#pragma once

#include "core/model/source.h"

namespace lens::deepspeed {

/// In dtype, shape and values: all values of a small tensor, and many of a large one. False for lost data.
bool seemEqual(const SourcePtr& a, const SourcePtr& b);

/// Whether `copy` is what `master` rounds to, by a few samples. False for lost data.
bool seemsRoundedFrom(const Source& master, const Source& copy);

/// Whether it has so few distinct values that an unrelated tensor may well equal it, as fresh biases and
/// norms do.
bool isFeatureless(const SourcePtr& source);

}  // namespace lens::deepspeed
