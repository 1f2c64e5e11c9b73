#include "core/analysis/comparison.h"

#include <atomic>
#include <cmath>
#include <cstring>

#include "core/analysis/chunks.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/model/derived.h"

namespace lens {
namespace {

struct Tally {
    Comparison result;
    double squaredChange = 0;
    double squaredFirst = 0;

    void noteLargest(double change, int64_t position) {
        if (result.differing > 0 &&
            (change < result.largest || (change == result.largest && position > result.position)))
            return;
        result.largest = change;
        result.position = position;
    }
};

/// One thread's view of both sources.
class ChunkPair {
public:
    /// False if the bytes are equal, which settles the matter.
    bool load(const Source& a, const Source& b, Range range) {
        rawA_ = first_.raw(a, range);
        rawB_ = second_.raw(b, range);
        return a.dtype() != b.dtype() || std::memcmp(rawA_, rawB_, range.count * sizeOf(a.dtype())) != 0;
    }

    void tally(const Source& a, const Source& b, Range range, Tally& into) {
        const auto x = first_.decode<double>(a.dtype(), rawA_, range.count);
        const auto y = second_.decode<double>(b.dtype(), rawB_, range.count);
        // Doubles hide the low bits of large integers, and the phase of complex numbers.
        const bool byBytes = a.dtype() == b.dtype() && !isFloating(a.dtype());
        const int64_t width = sizeOf(a.dtype());
        for (int64_t i = 0; i < range.count; ++i) {
            if (std::isfinite(x[i])) into.squaredFirst += x[i] * x[i];
            if (byBytes ? std::memcmp(rawA_ + i * width, rawB_ + i * width, width) == 0
                        : x[i] == y[i] || (std::isnan(x[i]) && std::isnan(y[i])))
                continue;
            const double change =
                std::isnan(y[i] - x[i]) ? std::numeric_limits<double>::infinity() : std::abs(y[i] - x[i]);
            into.noteLargest(change, range.first + i);
            into.squaredChange += change * change;
            ++into.result.differing;
        }
    }

private:
    ValueReader first_;
    ValueReader second_;
    const std::byte* rawA_ = nullptr;
    const std::byte* rawB_ = nullptr;
};

struct FoundDifference : std::exception {};

}  // namespace

std::string Comparison::describe(const Shape& shape) const {
    return fmt::format("{} of {} {}, by up to {:.4g} at {}", formatExact(differing),
                       plural(elementCount(shape), "element"), differing == 1 ? "differs" : "differ", largest,
                       formatPosition(position, shape));
}

bool areEqual(const Source& a, const Source& b, Job& job) {
    std::vector<ChunkPair> pairs(job.threads());
    try {
        forEachChunk(a, job, [&](Range range, int worker) {
            Tally tally;
            if (pairs[worker].load(a, b, range)) pairs[worker].tally(a, b, range, tally);
            if (tally.result.differing > 0) throw FoundDifference();
        });
    } catch (const FoundDifference&) {
        return false;
    }
    return true;
}

Comparison compare(const Source& a, const Source& b, Job& job) {
    std::vector<ChunkPair> pairs(job.threads());
    std::vector<Tally> shares(job.threads());
    forEachChunk(a, job, [&](Range range, int worker) {
        Tally tally = shares[worker];  // a local copy, so that threads do not share a cache line
        pairs[worker].load(a, b, range);
        pairs[worker].tally(a, b, range, tally);
        shares[worker] = tally;
    });
    Tally total;
    for (const Tally& share : shares) {
        if (share.result.differing > 0) total.noteLargest(share.result.largest, share.result.position);
        total.result.differing += share.result.differing;
        total.squaredChange += share.squaredChange;
        total.squaredFirst += share.squaredFirst;
    }
    if (total.squaredChange > 0) total.result.relative = std::sqrt(total.squaredChange / total.squaredFirst);
    return total.result;
}

bool roundsTo(const SourcePtr& wide, const Source& narrow, Job& job) {
    const bool canCast = isFloating(wide->dtype()) && isCastTarget(narrow.dtype());
    return wide->shape() == narrow.shape() &&
           areEqual(canCast ? *castTo(wide, narrow.dtype()) : *wide, narrow, job);
}

}  // namespace lens
