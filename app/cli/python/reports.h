// What the Python package is told beyond the command line's JSON. Only the package of the same wheel reads
// it.

#pragma once

#include "app/cli/json_reports.h"
#include "core/base/job.h"
#include "core/values/export_report.h"

namespace lens::cli::python {

/// The message, and a line for each remedy that names a keyword argument.
std::string messageWithKeywords(const Finding& finding);

Json progressAsJson(const Progress& progress);
Json openingAsJson(const CheckpointInfo& checkpoint, const std::vector<TensorInfo>& tensors);
Json previewAsJson(const ExportPreview& preview);
Json exportAsJson(const ExportReport& report, const Findings& findings);

}  // namespace lens::cli::python
