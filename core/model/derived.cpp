#include "core/model/derived.h"

#include <algorithm>
#include <cmath>

#include "core/model/nodes.h"
#include "core/model/value_reader.h"

namespace lens {

SourcePtr castTo(const SourcePtr& source, DType dtype) {
    if (source->dtype() == dtype) return source;
    return computed(dtype, source->shape(), {source}, [source, dtype](Range range, std::byte* out) {
        ValueReader reader;
        castElements(source->dtype(), reader.raw(*source, range), dtype, out, range.count);
    });
}

SourcePtr difference(const SourcePtr& a, const SourcePtr& b) {
    if (a == b) {
        return computed(DType::F32, a->shape(), {a}, [](Range range, std::byte* out) {
            std::fill_n(reinterpret_cast<float*>(out), range.count, 0);
        });
    }
    return computed(DType::F64, a->shape(), {a, b}, [a, b](Range range, std::byte* out) {
        ValueReader first;
        ValueReader second;
        std::ranges::transform(
            first.values<double>(*a, range), second.values<double>(*b, range), reinterpret_cast<double*>(out),
            [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)) ? 0 : y - x; });
    });
}

SourcePtr thinnedOut(const SourcePtr& source) {
    constexpr int64_t kRuns = 128;
    constexpr int64_t kRunLength = 2048;
    if (source->count() <= 8 * kRuns * kRunLength) return source;
    std::vector<SourcePtr> runs;
    for (int64_t run = 0; run < kRuns; ++run)
        runs.push_back(excerpt(source, source->count() / kRuns * run, {kRunLength}));
    return concat(std::move(runs), 0);
}

std::string sampleOf(const Source& source, DType dtype) {
    const int64_t length = std::min<int64_t>(source.count(), 32);
    ValueReader reader;
    std::string sample;
    for (const int64_t first : {int64_t{0}, (source.count() - length) / 2, source.count() - length}) {
        sample.append(reinterpret_cast<const char*>(reader.cast(source, {first, length}, dtype)),
                      length * sizeOf(dtype));
    }
    return sample;
}

}  // namespace lens
