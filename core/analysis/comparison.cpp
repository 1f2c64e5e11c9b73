#include "core/analysis/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/numeric/kernels.h"

namespace lens {
namespace {

/// Both sides of a block, decoded, stay in the first level of a core's cache.
constexpr int64_t kComparedAtOnce = 4096;

struct Tally {
    Gaps gaps;
    int64_t position = 0;  // of the largest gap; the first of equals
    bool isRounding = true;

    bool isOutdoneBy(const Gaps& later) const {
        return later.differing > 0 && (gaps.differing == 0 || later.largest > gaps.largest);
    }

    void merge(const Tally& later) {
        if (isOutdoneBy(later.gaps)) {
            gaps.largest = later.gaps.largest;
            position = later.position;
        }
        gaps.differing += later.gaps.differing;
        gaps.squared += later.gaps.squared;
        gaps.squaredFirst += later.gaps.squaredFirst;
        isRounding = isRounding && later.isRounding;
    }
};

bool haveSameBytes(const Elements& a, const Elements& b) {
    return a.dtype == b.dtype && std::memcmp(a.data, b.data, a.bytes().size()) == 0;
}

/// Doubles hide the low bits of large integers, and the phase of complex numbers.
bool isComparedByBytes(const Elements& a, const Elements& b) {
    return a.dtype == b.dtype && !isFloating(a.dtype);
}

Tally tallyOneByOne(const Elements& a, const Elements& b, int64_t first, WorkerBuffers& scratch) {
    const auto x = a.as<double>(scratch[0]);
    const auto y = b.as<double>(scratch[1]);
    const bool byBytes = isComparedByBytes(a, b);
    Tally tally;
    for (int64_t i = 0; i < a.count; ++i) {
        if (std::isfinite(x[i])) tally.gaps.squaredFirst += x[i] * x[i];
        const bool areSameNumber = x[i] == y[i] || (std::isnan(x[i]) && std::isnan(y[i]));
        if (byBytes ? haveSameBytes(a.from(i, 1), b.from(i, 1)) : areSameNumber) continue;

        const double gap =
            std::isnan(y[i] - x[i]) ? std::numeric_limits<double>::infinity() : std::abs(y[i] - x[i]);
        tally.merge({{.differing = 1, .largest = gap, .squared = gap * gap}, first + i});
    }
    return tally;
}

/// The quick way serves finite numbers. It looks for a position only in a block that sets a record.
template <class Real>
void addBlock(Tally& tally, const Elements& a, const Elements& b, int64_t first, WorkerBuffers& scratch) {
    const auto x = a.as<Real>(scratch[0]);
    const auto y = b.as<Real>(scratch[1]);
    Tally block{measureGaps(x, y)};
    const bool areFinite = std::isfinite(block.gaps.squared + block.gaps.squaredFirst);
    if (!areFinite || (isComparedByBytes(a, b) && !haveSameBytes(a, b))) {
        block = tallyOneByOne(a, b, first, scratch);
    } else if (tally.isOutdoneBy(block.gaps)) {
        int64_t index = 0;
        while (std::abs(static_cast<double>(y[index]) - x[index]) < block.gaps.largest) ++index;
        block.position = first + index;
    }
    tally.merge(block);
}

bool oneRoundsToTheOther(const Elements& a, const Elements& b, WorkerBuffers& scratch) {
    if (a.dtype == b.dtype) return false;
    return sizeOf(a.dtype) > sizeOf(b.dtype) ? roundsTo(a, b, scratch) : roundsTo(b, a, scratch);
}

Tally tallyOf(const Piece& piece, WorkerBuffers& scratch) {
    const bool fitFloats = fitsFloat(piece.elements.dtype) && fitsFloat(piece.counterpart.dtype);
    Tally tally;
    for (int64_t done = 0; done < piece.elements.count; done += kComparedAtOnce) {
        const Elements a = piece.elements.from(done, kComparedAtOnce);
        const Elements b = piece.counterpart.from(done, kComparedAtOnce);
        if (fitFloats) {
            addBlock<float>(tally, a, b, piece.first + done, scratch);
        } else {
            addBlock<double>(tally, a, b, piece.first + done, scratch);
        }
        tally.isRounding = tally.isRounding && oneRoundsToTheOther(a, b, scratch);
    }
    return tally;
}

Comparison comparisonOf(const Tally& tally) {
    const Gaps& gaps = tally.gaps;
    return {.differing = gaps.differing,
            .largest = gaps.largest,
            .position = tally.position,
            .relative = gaps.squared > 0 ? std::sqrt(gaps.squared / gaps.squaredFirst) : 0,
            .isRounding = gaps.differing > 0 && tally.isRounding};
}

}  // namespace

std::vector<Comparison> compare(std::span<const ScanTarget> pairs, Job& job) {
    const std::vector<Tally> tallies =
        scan<Tally>(pairs, job, [&job](const Piece& piece, WorkerBuffers& scratch) {
            job.advance(std::ssize(piece.elements.bytes()));
            return tallyOf(piece, scratch);
        });
    std::vector<Comparison> comparisons(tallies.size());
    std::ranges::transform(tallies, comparisons.begin(), comparisonOf);
    return comparisons;
}

Comparison compare(const Source& first, const Source& second, Job& job) {
    return compare(std::array{ScanTarget{&first, &second}}, job)[0];
}

bool haveEqualBytes(const Source& first, const Source& second, Job& job) {
    struct Difference {
        bool isAny = false;

        void merge(const Difference& later) { isAny = isAny || later.isAny; }
    };
    const auto comparePiece = [&job](const Piece& piece, WorkerBuffers& /*scratch*/) {
        const std::span<const std::byte> bytes = piece.elements.bytes();
        job.advance(std::ssize(bytes));
        return Difference{std::memcmp(bytes.data(), piece.counterpart.data, bytes.size()) != 0};
    };
    return !scan<Difference>(std::array{ScanTarget{&first, &second}}, job, comparePiece)[0].isAny;
}

const Source* witnessOf(const Tensor& tensor) {
    if (!tensor.hasSeparateModuleCopy() || tensor.averaged) return nullptr;
    const Source* copy = tensor.states[State::Module].get();
    return copy->firstLoss() == nullptr ? copy : nullptr;
}

RoundingFault RoundingFault::in(const Piece& piece, WorkerBuffers& scratch) {
    if (piece.counterpart.count == 0 || roundsTo(piece.elements, piece.counterpart, scratch)) return {};
    int64_t index = 0;
    while (roundsTo(piece.elements.from(index, 1), piece.counterpart.from(index, 1), scratch)) ++index;
    return {piece.first + index};
}

bool roundsTo(const Elements& wide, const Elements& narrow, WorkerBuffers& scratch) {
    const bool canCast = isFloating(wide.dtype) && isCastTarget(narrow.dtype);
    const Elements rounded = canCast ? wide.castTo(narrow.dtype, scratch[0]) : wide;
    if (haveSameBytes(rounded, narrow)) return true;

    // Other bytes may still be the same numbers: zeros of either sign, or NaNs.
    WorkerBuffers spare;
    return tallyOneByOne(rounded, narrow, 0, spare).gaps.differing == 0;
}

}  // namespace lens
