#pragma once

#include <map>
#include <optional>

#include "core/analysis/scan.h"
#include "core/model/tensor.h"
#include "core/values/overview.h"

namespace lens {

/// False if the weights are lost, or are quantized codes packed into floats, which may spell NaN.
bool holdsReadableNumbers(const Tensor& tensor);

/// How a tensor divides, in elements. Zero where it has no such parts.
struct Divisions {
    static Divisions of(const Tensor& tensor);

    int64_t row = 0;  // what feeds one output: a matrix's row, a convolution's filter
    int64_t expert = 0;
};

/// What a scan learns of a tensor's weights, piece by piece.
class TensorTally {
public:
    static TensorTally of(const Piece& piece, const Divisions& divisions, Buffer& scratch);

    void merge(const TensorTally& later);
    /// Once all pieces are merged.
    TensorMeasures measures(const Divisions& divisions) const;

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
    std::map<int64_t, Statistics> ofExperts_;
};

}  // namespace lens
