#include "core/analysis/tensor_tally.h"

#include <algorithm>

#include "core/layouts/quantized.h"
#include "core/numeric/kernels.h"

namespace lens {

bool holdsReadableNumbers(const Tensor& tensor) {
    const DType dtype = tensor.weights().dtype();
    const bool isPackedIntoFloats = holdsCodes(tensor) && isFloating(dtype) && sizeOf(dtype) > 1;
    return !isPackedIntoFloats && tensor.weights().firstLoss() == nullptr;
}

int64_t rowLengthOf(const Tensor& tensor) {
    constexpr int64_t kShortestRow = 4;  // fewer zeros in a row can be chance
    const Shape& shape = tensor.weights().shape();
    if (shape.size() < 2) return 0;
    const bool isStackOfExperts = shape.size() == 3 && tensor.name.find("expert") != std::string::npos;
    const int64_t length = isStackOfExperts ? shape.back() : flatStride(shape, 0);
    return length >= kShortestRow ? length : 0;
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

TensorTally TensorTally::of(const Piece& piece, int64_t rowLength, Buffer& scratch) {
    TensorTally tally;
    int64_t runStart = piece.first;
    forEachRunOfValues(piece.elements, scratch, [&](auto values) {
        tally.statistics_.merge(takeStatistics(values));
        for (int64_t at = 0; rowLength > 0 && at < std::ssize(values);) {
            const int64_t row = (runStart + at) / rowLength;
            const int64_t end = std::min((row + 1) * rowLength - runStart, std::ssize(values));
            if (std::any_of(values.begin() + at, values.begin() + end, [](auto value) { return value != 0; }))
                tally.liveRows_.merge({1, row, row});
            at = end;
        }
        runStart += std::ssize(values);
    });
    return tally;
}

void TensorTally::merge(const TensorTally& later) {
    statistics_.merge(later.statistics_);
    liveRows_.merge(later.liveRows_);
}

TensorMeasures TensorTally::measures(int64_t rowLength) const {
    TensorMeasures measures{TensorMeasures::Basis::Whole, statistics_};
    if (rowLength == 0) return measures;

    const int64_t rows = statistics_.count / rowLength;
    const int64_t afterLive = liveRows_.count > 0 ? liveRows_.last + 1 : 0;
    measures.zeroRows = {.count = rows - liveRows_.count,
                         .first = liveRows_.first > 0 ? 0 : liveRows_.firstGap.value_or(afterLive),
                         .atEnd = rows - afterLive};
    return measures;
}

}  // namespace lens
