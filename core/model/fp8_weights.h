#pragma once

#include <functional>
#include <memory>

#include "core/model/source.h"
#include "core/values/precision.h"

namespace lens {

/// The side of a tile under `Scaling::PerBlock`.
constexpr int64_t kFp8BlockSize = 128;

/// A matrix in fp8.
struct Fp8Weight {
    SourcePtr codes;
    SourcePtr scales;  // one for each tile
    SourcePtr values;  // what a reader makes of the two
};

/// Of its codes and its scales.
int64_t bytesInFp8(const Shape& matrix, Scaling scaling);

/// Quantizes matrices as they are read, in memory that grows neither with their size nor their number.
class Fp8Quantizer {
public:
    class Memo;

    explicit Fp8Quantizer(Scaling scaling);

    /// `onNonFinite` is called, and may throw, when a tile turns out to hold NaN or Inf. Its scale is NaN.
    Fp8Weight quantize(SourcePtr matrix, std::function<void()> onNonFinite = {});

private:
    Scaling scaling_;
    std::shared_ptr<Memo> memo_;
    int64_t matrices_ = 0;
};

}  // namespace lens
