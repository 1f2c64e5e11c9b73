#pragma once

#include <vector>

#include "core/base/job.h"
#include "core/model/source.h"
#include "core/numeric/arithmetic.h"
#include "core/numeric/kernels.h"

namespace lens {

struct Statistics {
    int64_t count = 0;
    Moments finite;
    Census census;
};

/// Equal bins over the finite values.
struct Histogram {
    double low = 0;
    double high = 0;
    std::vector<int64_t> bins;

    double binWidth() const {
        return high / static_cast<double>(bins.size()) - low / static_cast<double>(bins.size());
    }
};

Census censusOf(const Source& source, Job& job);
Statistics statisticsOf(const Source& source, Job& job);

/// No bins if nothing is finite. Integers get bins of whole numbers.
Histogram histogramOf(const Source& source, const Statistics& statistics, Job& job);

}  // namespace lens
