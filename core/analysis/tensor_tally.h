#pragma once

#include <optional>

#include "core/analysis/scan.h"
#include "core/model/tensor.h"
#include "core/values/overview.h"

namespace lens {

/// False if the weights are lost, or are quantized codes packed into floats, which may spell NaN.
bool holdsReadableNumbers(const Tensor& tensor);

/// The elements that feed one output: a matrix's row, a convolution's filter. Zero if there are no such rows.
int64_t rowLengthOf(const Tensor& tensor);

/// What a scan learns of a tensor's weights, piece by piece.
class TensorTally {
public:
    static TensorTally of(const Piece& piece, int64_t rowLength, Buffer& scratch);

    void merge(const TensorTally& later);
    /// Once all pieces are merged.
    TensorMeasures measures(int64_t rowLength) const;

private:
    /// A row may span pieces, so only the rows that have a value can be counted on the way.
    struct LiveRows {
        int64_t count = 0;
        int64_t first = 0;
        int64_t last = 0;
        std::optional<int64_t> firstGap;

        void merge(const LiveRows& later);
    };

    Statistics statistics_;
    LiveRows liveRows_;
};

}  // namespace lens
