#pragma once

#include "core/values/checkpoint_info.h"
#include "core/values/export_options.h"
#include "core/values/saved_steps.h"

namespace lens::ui {

/// What the export dialog starts with: whatever loads where the checkpoint came from. A selection of tensors
/// is no model, and gets bare weights.
ExportOptions usualOptions(const CheckpointInfo& checkpoint, bool isSelection);

/// A folder beside the step's, that no other step or model gets, under a name that no trainer takes for one
/// of its own.
fs::path usualDestination(const CheckpointInfo& checkpoint, const std::string& prefix = "export-");

/// What is added to that folder's name, so that different things never share one: "-adapter",
/// "-selection-fp32".
std::string suffixFor(const ExportOptions& options, const CheckpointInfo& checkpoint, bool isSelection);
/// "-mean-of-3-to-checkpoint-12".
std::string suffixOfMean(const std::vector<RunStep>& steps);

}  // namespace lens::ui
