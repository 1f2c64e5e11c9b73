#pragma once

#include "core/formats/json.h"
#include "core/formats/pickle.h"

namespace lens::pickle {

/// A pickled value as JSON. Objects become records with a "class" key, tensors a short description, and
/// cycles, excessive depth and items past `mostItems` per container an ellipsis.
Json toJson(Value value, size_t mostItems);

}  // namespace lens::pickle
