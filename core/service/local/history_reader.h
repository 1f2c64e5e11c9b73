#pragma once

#include "core/service/local/measure_cache.h"
#include "core/service/service.h"

namespace lens {

/// As `Service::history`. Only two steps are open at a time, and each is read twice at most: for itself, and
/// beside the next.
History readHistory(History known, Overview::Effort effort, const MeasureCache& cache, Job& job,
                    const HistoryListener& listener);

}  // namespace lens
