#pragma once

#include "core/export/plan.h"

namespace lens {

/// The plan's names directly in the destination folder, with the entry file last.
std::vector<std::string> namesToInstall(const ExportPlan& plan);

/// What is in the destination now and must go: the plan's names, and every file of an earlier export, whose
/// index or shards would otherwise hide the new one. Throws if one of them is an input or a folder.
std::vector<std::string> namesToReplace(const ExportPlan& plan);

/// Warns of the package's rivals that are in the folder.
Findings findRivals(const ExportPlan& plan);

/// Throws if something would be replaced without `overwrite`.
void requireConsent(const ExportPlan& plan, const std::vector<std::string>& replaced);

void requireFreeSpace(const fs::path& folder, int64_t bytes);

}  // namespace lens
