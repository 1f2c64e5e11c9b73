#pragma once

#include "app/cli/console.h"
#include "core/values/checkpoint_info.h"
#include "core/values/diff.h"
#include "core/values/export_options.h"
#include "core/values/export_report.h"
#include "core/values/overview.h"

namespace lens::cli {

void printInspection(Console& console, const CheckpointInfo& checkpoint,
                     const std::vector<TensorInfo>& tensors);
/// For `--debug`, on standard error so that it can go with `--json`.
void printRanks(Console& console, const CheckpointInfo& checkpoint);

void printCheck(Console& console, const CheckpointInfo& checkpoint, const Findings& findings);
void printStats(Console& console, const CheckpointInfo& checkpoint, const std::vector<TensorInfo>& tensors,
                const Overview& overview);
void printDiff(Console& console, const CheckpointInfo& first, const CheckpointInfo& second, const Diff& diff);

void printPreview(Console& console, const ExportPreview& preview, const ExportOptions& options);
void printReport(Console& console, const ExportReport& report, const ExportOptions& options);

}  // namespace lens::cli
