#pragma once

#include "core/formats/json.h"

namespace lens {

/// transformers 4 ignores some keys that version 5 writes, and silently takes its defaults. This adds the
/// keys that it does read, in nested configs too. Version 5 builds the same model from the result.
void addOlderKeys(Json& config);

}  // namespace lens
