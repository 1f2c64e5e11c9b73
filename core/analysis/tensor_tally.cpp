#include "core/analysis/tensor_tally.h"

#include <algorithm>

#include "core/layouts/quantized.h"
#include "core/numeric/kernels.h"
#include "core/values/place.h"

namespace lens {
namespace {

/// Calls `use` with the number of each part of that length that the values reach into, and with its share of
/// them.
template <class Real, class Use>
void forEachPartIn(std::span<const Real> values, int64_t firstIndex, int64_t length, Use use) {
    for (int64_t at = 0; length > 0 && at < std::ssize(values);) {
        const int64_t part = (firstIndex + at) / length;
        const int64_t end = std::min((part + 1) * length - firstIndex, std::ssize(values));
        use(part, values.subspan(at, end - at));
        at = end;
    }
}

}  // namespace

bool holdsReadableNumbers(const Tensor& tensor) {
    const DType dtype = tensor.weights().dtype();
    const bool isPackedIntoFloats = holdsCodes(tensor) && isWideFloat(dtype);
    return !isPackedIntoFloats && tensor.weights().firstLoss() == nullptr;
}

Divisions Divisions::of(const Tensor& tensor) {
    constexpr int64_t kShortestRow = 4;  // fewer zeros in a row can be chance
    const Shape& shape = tensor.weights().shape();
    if (shape.size() < 2) return {};
    const bool hasExperts = expertsStackedIn(tensor.name, shape) > 0;
    const int64_t row = hasExperts ? shape.back() : flatStride(shape, 0);
    return {row >= kShortestRow ? row : 0, hasExperts ? flatStride(shape, 0) : 0};
}

void TensorTally::LiveRows::merge(const LiveRows& later) {
    if (later.count == 0) return;
    if (count == 0) {
        *this = later;
        return;
    }
    if (!firstGap) firstGap = later.first > last + 1 ? last + 1 : later.firstGap;
    count += later.first == last ? later.count - 1 : later.count;
    last = later.last;
}

TensorTally TensorTally::of(const Piece& piece, const Divisions& divisions, Buffer& scratch) {
    TensorTally tally;
    int64_t runStart = piece.first;
    forEachRunOfValues(piece.elements, scratch, [&](auto values) {
        if (divisions.expert == 0) tally.statistics_.merge(takeStatistics(values));
        forEachPartIn(values, runStart, divisions.expert, [&tally](int64_t expert, auto share) {
            const Statistics statistics = takeStatistics(share);
            tally.statistics_.merge(statistics);
            tally.ofExperts_[expert].merge(statistics);
        });
        forEachPartIn(values, runStart, divisions.row, [&tally](int64_t row, auto share) {
            if (std::ranges::any_of(share, [](auto value) { return value != 0; }))
                tally.liveRows_.merge({1, row, row});
        });
        runStart += std::ssize(values);
    });
    return tally;
}

void TensorTally::merge(const TensorTally& later) {
    statistics_.merge(later.statistics_);
    liveRows_.merge(later.liveRows_);
    for (const auto& [expert, statistics] : later.ofExperts_) ofExperts_[expert].merge(statistics);
}

TensorMeasures TensorTally::measures(const Divisions& divisions) const {
    TensorMeasures measures{TensorMeasures::Basis::Whole, statistics_};
    for (const auto& [expert, statistics] : ofExperts_)
        measures.experts.push_back({TensorMeasures::Basis::Whole, statistics});
    if (divisions.row == 0) return measures;

    const int64_t rows = statistics_.count / divisions.row;
    const int64_t afterLive = liveRows_.count > 0 ? liveRows_.last + 1 : 0;
    measures.zeroRows = {.count = rows - liveRows_.count,
                         .first = liveRows_.first > 0 ? 0 : liveRows_.firstGap.value_or(afterLive),
                         .atEnd = rows - afterLive};
    return measures;
}

}  // namespace lens
