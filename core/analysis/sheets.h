// A tensor's values as text, and in files for other tools.

#pragma once

#include "core/base/job.h"
#include "core/io/output_file.h"
#include "core/model/source.h"
#include "core/values/sheet.h"

namespace lens {

/// Row by row, each with the fewest digits that still give back the stored value.
std::vector<std::string> textsOfCells(const Source& source, const SheetRegion& region);

/// One sheet as CSV, or the whole tensor as .npy, by the file's extension. A dtype that numpy lacks is
/// widened to fp32.
void writeValues(const Source& source, int64_t sheet, const std::string& fileName, const Append& append,
                 Job& job);

}  // namespace lens
