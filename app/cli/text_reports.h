#pragma once

#include "app/cli/console.h"
#include "core/export/exporter.h"

namespace lens::cli {

void printSummary(Console& console, const Checkpoint& checkpoint);
void printInspection(Console& console, const Checkpoint& checkpoint);

/// For `--debug`, on standard error so that it can go with `--json`.
void printRanks(Console& console, const Checkpoint& checkpoint);

void printPlan(Console& console, const ExportPlan& plan);
void printResult(Console& console, const ExportPlan& plan, const ExportResult& result);

}  // namespace lens::cli
