#include "core/transform/mean.h"

#include <algorithm>

#include "core/model/nodes.h"
#include "core/model/value_reader.h"
#include "core/numeric/kernels.h"

namespace lens {
namespace {

std::vector<double> sumsOver(const std::vector<SourcePtr>& sources, Range range) {
    ValueReader reader;
    std::vector<double> sums(range.count, -0.0);  // which, unlike 0, changes nothing that is added to it
    for (const SourcePtr& source : sources) {
        if (fitsFloat(source->dtype())) {
            addInto(reader.values<float>(*source, range), sums);
        } else {
            addInto(reader.values<double>(*source, range), sums);
        }
    }
    return sums;
}

/// Nothing if all have as many values that are not finite, as a mask does.
std::optional<size_t> spoilerAmong(const std::vector<SourcePtr>& sources, Range range) {
    ValueReader reader;
    std::vector<int64_t> counts;
    counts.reserve(sources.size());
    for (const SourcePtr& source : sources)
        counts.push_back(takeCensus(reader.values<double>(*source, range)).nonFinite());
    const int64_t fewest = std::ranges::min(counts);
    const auto first = std::ranges::find_if(counts, [fewest](int64_t count) { return count > fewest; });
    return first != counts.end() ? std::optional<size_t>(first - counts.begin()) : std::nullopt;
}

}  // namespace

SourcePtr meanOf(std::vector<SourcePtr> sources, DType written, SpoilerListener listener) {
    // Only fp64 can hold a mean that is too large for fp32, which the writer must get to see.
    const DType dtype = sources.front()->dtype() == DType::F64 ? DType::F64 : DType::F32;
    auto compute = [sources, written, dtype, listener = std::move(listener)](Range range, std::byte* out) {
        std::vector<double> means = sumsOver(sources, range);
        if (listener && takeCensus<double>(means).nonFinite() > 0) {
            if (const auto spoiler = spoilerAmong(sources, range)) listener(*spoiler);
        }
        divideBy(static_cast<double>(sources.size()), means);
        if (written != DType::F32) roundToOdd(means);
        castElements(DType::F64, std::as_bytes(std::span(means)).data(), dtype, out, range.count);
    };
    const Shape shape = sources.front()->shape();
    return computed(dtype, shape, std::move(sources), std::move(compute));
}

}  // namespace lens
