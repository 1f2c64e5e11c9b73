#pragma once

#include <algorithm>

#include "core/base/checked.h"
#include "core/base/job.h"
#include "core/model/value_reader.h"

namespace lens {

/// Small enough to stay in a core's cache as floats, and as the doubles made from them.
constexpr int64_t kChunkElements = int64_t{1} << 16;

/// Runs `task(range, worker)` over a source in chunks on the job's threads, and reports its bytes as
/// progress.
template <class Task>
void forEachChunk(const Source& source, Job& job, Task task) {
    job.parallelFor(ceilDivide(source.count(), kChunkElements), [&](int64_t index, int worker) {
        const Range range{index * kChunkElements,
                          std::min(kChunkElements, source.count() - index * kChunkElements)};
        task(range, worker);
        job.advance(range.count * sizeOf(source.dtype()));
    });
}

/// Like `forEachChunk`, but gives `task(values, worker)` a span of floats, or of doubles where floats would
/// round.
template <class Task>
void forEachChunkOfValues(const Source& source, Job& job, Task task) {
    std::vector<ValueReader> readers(job.threads());
    forEachChunk(source, job, [&](Range range, int worker) {
        if (fitsFloat(source.dtype())) {
            task(readers[worker].values<float>(source, range), worker);
        } else {
            task(readers[worker].values<double>(source, range), worker);
        }
    });
}

}  // namespace lens
