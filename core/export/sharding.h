#pragma once

#include "core/export/plan.h"

namespace lens {

/// Settles ties, packs the items into shards as huggingface_hub does, and adds the index if there are
/// several.
void planShards(ExportPlan& plan, StateDict items, bool configTiesHead);

SideFile sideFileWith(std::string name, std::string content);

}  // namespace lens
