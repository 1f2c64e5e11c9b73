#pragma once

#include <vector>

#include "core/base/job.h"
#include "core/model/source.h"
#include "core/values/statistics.h"

namespace lens {

Statistics statisticsOf(const Source& source, Job& job);

/// No bins if nothing is finite. Integers get bins of whole numbers.
Histogram histogramOf(const Source& source, const Statistics& statistics, Job& job);

}  // namespace lens
