// A row of a transposed matrix has one element in each row of its file, but a band of rows has a run in each:
//
//     the view        the file        Rows 0 and 1 of the view are the runs "a e", "b f", "c g" and "d h".
//     a b c d         a e i
//     e f g h         b f j           So a range is widened to a box of the view. The box is read in the
//     i j k l         c g k           file's order, a tile of runs at a time, and each tile is turned while
//                     d h l           it is in the cache. What lies outside the range is not copied.

#include "core/model/strided_read.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <vector>

#include "core/base/buffer.h"
#include "core/base/checked.h"
#include "core/io/read_batch.h"
#include "core/numeric/transpose.h"

namespace lens {
namespace {

constexpr int64_t kTileBytes = 256 << 10;
constexpr int64_t kWorthACall = 4096;  // reading this many bytes costs about as much as asking for them

/// One dimension of a box. Strides count elements.
struct Axis {
    int64_t size = 1;
    int64_t inStride = 0;
    int64_t outStride = 0;
};

/// From the first element of a box to just past its last, in the file.
int64_t reachOf(std::span<const Axis> axes) {
    int64_t reach = 1;
    for (const Axis& axis : axes) reach += (axis.size - 1) * axis.inStride;
    return reach;
}

class BoxReader {
public:
    BoxReader(const StoredTensor& view, int64_t count, std::byte* out)
        : storage_(*view.storage), width_(sizeOf(view.dtype)), count_(count), out_(out) {}

    /// The axes are sorted by their strides in the file. `to` may lie before the range.
    void read(std::span<const Axis> axes, int64_t from, int64_t to) {
        const Axis outer = axes.back();
        const std::span<const Axis> inner = axes.first(axes.size() - 1);
        if (!isOneRun(inner)) {
            for (int64_t i = 0; i < outer.size; ++i)
                read(inner, from + i * outer.inStride, to + i * outer.outStride);
            return;
        }

        // Short strides are read as they lie. Longer ones are packed, and padded: a power of two would send
        // every run to the same few lines of the cache.
        constexpr int64_t kShortStride = 512;
        constexpr int64_t kPadding = 64;
        const int64_t run = reachOf(inner);
        const bool isPacked = outer.inStride * width_ > kShortStride && outer.inStride >= run;
        const int64_t pitch = isPacked ? run + kPadding / width_ : outer.inStride;
        const auto runsInTile =
            static_cast<int64_t>(std::bit_ceil<uint64_t>(kTileBytes / width_ / std::max<int64_t>(pitch, 1)));

        for (int64_t first = 0; first < outer.size; first += runsInTile) {
            std::vector<Axis> tile(inner.begin(), inner.end());
            tile.push_back({std::min(runsInTile, outer.size - first), pitch, outer.outStride});
            const std::span<std::byte> bytes = tile_.take(reachOf(tile) * width_);
            const int64_t start = from + first * outer.inStride;
            if (isPacked) {
                for (int64_t i = 0; i < tile.back().size; ++i) {
                    queue(start + i * outer.inStride, bytes.subspan(i * pitch * width_, run * width_));
                }
            } else {
                queue(start, bytes);
            }
            reads_.run();
            std::ranges::sort(tile, std::greater{}, &Axis::outStride);
            copy(tile, bytes.data(), to + first * outer.outStride);
        }
    }

private:
    /// Whether the box fits a tile, with no gap that is worth skipping.
    bool isOneRun(std::span<const Axis> axes) const {
        for (size_t i = 0; i < axes.size(); ++i) {
            if ((axes[i].inStride - reachOf(axes.first(i))) * width_ > kWorthACall) return false;
        }
        return reachOf(axes) * width_ <= kTileBytes;
    }

    void queue(int64_t element, std::span<std::byte> into) {
        reads_.add(storage_.file(), storage_.offset() + element * width_, into);
    }

    void copy(std::span<const Axis> axes, const std::byte* in, int64_t to) const {
        const Axis& axis = axes[0];
        if (axes.size() == 1) return copyLine(axis, in, to);

        const Range turned = axes.size() == 2 ? turnWholeLines(axis, axes[1], in, to) : Range{};
        for (const Range rest : {Range{0, turned.first}, Range{turned.end(), axis.size - turned.end()}}) {
            for (int64_t i = rest.first; i < rest.end(); ++i) {
                copy(axes.subspan(1), in + i * axis.inStride * width_, to + i * axis.outStride);
            }
        }
    }

    /// The quick way for a plain transposition. Returns the lines that it did: those wholly in the range.
    Range turnWholeLines(Axis lines, Axis line, const std::byte* in, int64_t to) const {
        if (lines.inStride != 1 || line.outStride != 1 || to + line.size > count_) return {};
        const int64_t first = to < 0 ? ceilDivide(-to, lines.outStride) : 0;
        const int64_t end = std::min((count_ - to - line.size) / lines.outStride + 1, lines.size);
        if (first >= end) return {};
        transpose({.in = in + first * width_,
                   .inStride = line.inStride,
                   .out = out_ + (to + first * lines.outStride) * width_,
                   .outStride = lines.outStride,
                   .rows = end - first,
                   .columns = line.size},
                  width_);
        return {first, end - first};
    }

    void copyLine(Axis line, const std::byte* in, int64_t to) const {
        if (to < 0) {
            const int64_t skipped = ceilDivide(-to, line.outStride);
            if (skipped >= line.size) return;
            line.size -= skipped;
            in += skipped * line.inStride * width_;
            to += skipped * line.outStride;
        }
        if (to >= count_) return;
        if (to + (line.size - 1) * line.outStride >= count_)
            line.size = ceilDivide(count_ - to, line.outStride);

        std::byte* out = out_ + to * width_;
        if (line.inStride == 1 && line.outStride == 1) {
            std::memcpy(out, in, line.size * width_);
            return;
        }
        switch (width_) {
            case 1: return copyEach<1>(line, in, out);
            case 2: return copyEach<2>(line, in, out);
            case 4: return copyEach<4>(line, in, out);
            case 8: return copyEach<8>(line, in, out);
            default: return copyEach<16>(line, in, out);
        }
    }

    template <int64_t kWidth>
    static void copyEach(Axis line, const std::byte* in, std::byte* out) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < line.size; ++i) {
            std::memcpy(out + i * line.outStride * kWidth, in + i * line.inStride * kWidth, kWidth);
        }
    }

    const Storage& storage_;
    int64_t width_;
    int64_t count_;
    std::byte* out_;
    Buffer tile_;
    ReadBatch reads_;
};

}  // namespace

void readStrided(const StoredTensor& view, Range range, std::byte* out) {
    // The box spans the first dimension on which the ends of the range differ, and all of each later one.
    const Shape first = unravel(range.first, view.shape);
    const Shape last = unravel(range.end() - 1, view.shape);
    size_t spanned = 0;
    while (spanned + 1 < first.size() && first[spanned] == last[spanned]) ++spanned;
    const int64_t step = flatStride(view.shape, spanned);
    const int64_t steps = last[spanned] - first[spanned] + 1;

    if (steps * step > 2 * range.count) {  // mostly waste, as the range only just crosses a boundary
        const int64_t head = step - range.first % step;
        readStrided(view, {range.first, head}, out);
        readStrided(view, {range.first + head, range.count - head}, out + head * sizeOf(view.dtype));
        return;
    }

    int64_t corner = view.offset;
    for (size_t axis = 0; axis <= spanned; ++axis) corner += first[axis] * view.strides[axis];
    std::vector<Axis> axes{{steps, steps > 1 ? view.strides[spanned] : 0, step}};
    for (size_t axis = spanned + 1; axis < view.shape.size(); ++axis) {
        if (view.shape[axis] > 1)
            axes.push_back({view.shape[axis], view.strides[axis], flatStride(view.shape, axis)});
    }
    std::ranges::sort(axes, {}, &Axis::inStride);
    BoxReader(view, range.count, out).read(axes, corner, -(range.first % step));
}

int64_t bytesWorthReadingAtOnce(const StoredTensor& view) {
    constexpr int64_t kRunBytes = 2 * kWorthACall;
    for (size_t axis = 0; axis < view.shape.size(); ++axis) {
        if (view.shape[axis] > 1 && view.strides[axis] == 1) return flatStride(view.shape, axis) * kRunBytes;
    }
    return 0;
}

}  // namespace lens
