#pragma once

#include "core/model/elements.h"
#include "core/model/source.h"

namespace lens {

/// Reads evenly spread runs of a tensor: the fewer, the more tensors there are. One per thread.
class RunSampler {
public:
    explicit RunSampler(size_t tensors)
        : runs_(std::clamp<int64_t>(kRunsInAll / std::max<int64_t>(static_cast<int64_t>(tensors), 1), 1,
                                    kMostRuns)) {}

    /// Valid until the next call.
    Elements sampleOf(const Source& source) {
        const bool isSmall = source.count() <= runs_ * kRunLength;
        const int64_t runs = isSmall ? 1 : runs_;
        const int64_t length = isSmall ? source.count() : kRunLength;
        const int64_t width = sizeOf(source.dtype());
        std::byte* out = memory_.take(runs * length * width).data();
        const int64_t stride = source.count() / runs;
        for (int64_t run = 0; run < runs; ++run)
            source.gather({run * stride + (stride - length) / 2, length}, out + run * length * width, reads_);
        reads_.run();
        return {source.dtype(), out, runs * length};
    }

private:
    static constexpr int64_t kRunsInAll = 4096;
    static constexpr int64_t kMostRuns = 16;
    static constexpr int64_t kRunLength = 1024;

    int64_t runs_;
    Buffer memory_;
    ReadBatch reads_;
};

}  // namespace lens
