#pragma once

#include <set>

#include "core/export/originals.h"

namespace lens {

using NameSet = std::set<std::string, std::less<>>;

bool hasSize(const fs::path& file, int64_t bytes);

/// Whether it has a trainer's shards, or what a trainer saves beside the weights.
bool holdsTrainingState(const fs::path& folder);

/// The files that the plan puts in the destination folder, with the entry file last.
std::vector<std::string> namesToInstall(const Placement& plan);

/// What an export does to the files that are in its destination now.
struct Replacement {
    /// The plan's own names, and an earlier export's: by its receipt, or else its weights by their names.
    std::vector<std::string> replaced;
    /// A receipt that is rewritten or no longer true goes too, which takes no consent.
    bool retiresReceipt = false;
    Findings warnings;  // of files that stay, and might be loaded with the export or in its place

    std::vector<std::string> retired() const;
};

/// Throws if a file that must go is an input or a folder, or if one that must stay would hide the export.
Replacement planReplacement(const Placement& plan, const FindOriginals& findOriginals);
Replacement planReplacement(const ExportPlan& plan);

/// Throws if something would be replaced without `overwrite`.
void requireConsent(const Placement& plan, const Replacement& replacement);

void requireFreeSpace(const fs::path& folder, int64_t bytes);

}  // namespace lens
