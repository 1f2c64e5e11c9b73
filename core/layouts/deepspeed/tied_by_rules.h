#pragma once

#include <string>
#include <vector>

#include "core/layouts/deepspeed/split_model.h"

namespace lens::deepspeed {

/// Rules know a tied pipeline layer as "tied_modules.<key>", but at stage 0 no file has that key. This gives
/// the layer that name, if the patterns can mean only one. Throws if they can mean several.
void nameTiedLayers(SplitModel& model, const std::vector<std::string>& patterns);

}  // namespace lens::deepspeed
