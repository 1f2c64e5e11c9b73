#include <algorithm>

#include "core/base/buffer.h"
#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/model/nodes.h"
#include "core/numeric/transpose.h"

namespace lens {
namespace {

class Transposed final : public Source {
public:
    Transposed(SourcePtr stack, Shape shape)
        : Source(stack->dtype(), std::move(shape), stack->mayBeLost()),
          stack_(std::move(stack)),
          rows_(this->shape()[1]),
          width_(this->shape()[2]) {}

    /// Anything less than a matrix is a sliver of each row of the input.
    int64_t bytesWorthGathering() const override { return rows_ * width_ * sizeOf(dtype()); }

private:
    /// Calls `use(the matrix of the input, a range of its transpose, elements done)`.
    template <class Use>
    void forEachMatrix(Range range, Use use) const {
        const int64_t size = rows_ * width_;
        for (int64_t done = 0; done < range.count;) {
            const int64_t index = range.first + done;
            const Range inside{index % size, std::min(size - index % size, range.count - done)};
            use(excerpt(stack_, index - inside.first, {width_, rows_}), inside, done);
            done += inside.count;
        }
    }

    void doGather(Range range, std::byte* out, ReadBatch& /*batch*/) const override {
        forEachMatrix(range, [&](const SourcePtr& matrix, Range inside, int64_t done) {
            // A row that the range cuts is turned by itself, so that each part is a rectangle.
            for (int64_t at = inside.first; at < inside.end();) {
                const Range columns{at % width_, std::min(width_ - at % width_, inside.end() - at)};
                const Range rows{at / width_, columns.count == width_ ? (inside.end() - at) / width_ : 1};
                turn(matrix, rows, columns, out + (done + at - inside.first) * sizeOf(dtype()));
                at += rows.count * columns.count;
            }
        });
    }

    /// Those of the transpose, in strips that stay in the cache between being read and being turned.
    void turn(const SourcePtr& matrix, Range rows, Range columns, std::byte* out) const {
        constexpr int64_t kStripElements = int64_t{1} << 16;
        constexpr int64_t kNarrowest = 32;
        const int64_t bytes = sizeOf(dtype());
        const int64_t step = roundUp(ceilDivide(kStripElements, rows.count), kNarrowest);
        const SourcePtr band = rows.count == rows_ ? matrix : slice(matrix, 1, rows);
        Buffer memory;
        for (int64_t done = 0; done < columns.count; done += step) {
            const int64_t count = std::min(step, columns.count - done);
            std::byte* strip = memory.take(count * rows.count * bytes).data();
            band->read({(columns.first + done) * rows.count, count * rows.count}, strip);
            transpose({strip, rows.count, out + done * bytes, columns.count, rows.count, count}, bytes);
        }
    }

    /// Any part of a matrix may lie anywhere in the range.
    void doVisit(Range range, const PartVisitor& visit) const override {
        forEachMatrix(range, [&](const SourcePtr& matrix, Range inside, int64_t done) {
            const int64_t first = range.first + done;
            matrix->visitParts(matrix->whole(), [&](const Part& part) {
                visit({part.storage, part.loss, first, first + inside.count - 1,
                       std::min(part.count, inside.count)});
            });
        });
    }

    SourcePtr stack_;
    int64_t rows_;
    int64_t width_;
};

}  // namespace

SourcePtr transposed(SourcePtr stack) {
    const Shape shape = stack->shape();
    if (shape.size() != 3)
        throw Malformed("a tensor of shape {} is no stack of matrices", formatShape(shape));
    return std::make_shared<Transposed>(std::move(stack), Shape{shape[0], shape[2], shape[1]});
}

}  // namespace lens
