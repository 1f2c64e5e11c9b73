#pragma once

#include "core/formats/json.h"
#include "core/formats/pickle.h"
#include "core/formats/pickle_writer.h"

namespace lens::pickle {

/// A pickled value as JSON, to be shown. Objects become records with a "class" key, tensors a short
/// description, and cycles, excessive depth, items past `mostItems` per container and values past fifty times
/// that in all an ellipsis.
Json toJson(Value value, size_t mostItems);

/// The same value as JSON, to be acted on. Tuples, sets and `torch.Size` become arrays. Throws Malformed for
/// whatever JSON cannot hold, and past the limits on size and depth.
Json toExactJson(Value value);

/// The reverse, with tuples for arrays.
void writeJson(const Json& value, Writer& writer);

}  // namespace lens::pickle
