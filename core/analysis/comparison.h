#pragma once

#include <optional>

#include "core/analysis/scan.h"
#include "core/model/tensor.h"
#include "core/values/comparison.h"

namespace lens {

/// Each source against its counterpart, in one pass.
std::vector<Comparison> compare(std::span<const ScanTarget> pairs, Job& job);
Comparison compare(const Source& first, const Source& second, Job& job);

/// Of sources with one shape and dtype. Unlike a comparison, it tells NaNs apart, and zeros by their sign.
bool haveEqualBytes(const Source& first, const Source& second, Job& job);

/// The 16-bit copy that a tensor's weights must round to; null if it has none.
const Source* witnessOf(const Tensor& tensor);

/// Where a tensor first fails to round to its counterpart, as the result of a scan.
struct RoundingFault {
    std::optional<int64_t> position;

    static RoundingFault in(const Piece& piece, WorkerBuffers& scratch);
    void merge(const RoundingFault& later) { position = position ? position : later.position; }
};

/// Whether `narrow` is what `wide` rounds to.
bool roundsTo(const Elements& wide, const Elements& narrow, WorkerBuffers& scratch);

}  // namespace lens
