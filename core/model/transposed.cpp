#include <algorithm>
#include <cstring>

#include "core/base/buffer.h"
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

    /// A few of its rows are a sliver of each row of the input.
    int64_t bytesWorthGathering() const override { return 4 * rows_ * width_ * sizeOf(dtype()); }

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
        const int64_t bytes = sizeOf(dtype());
        Buffer columnsMemory;
        Buffer rowsMemory;
        forEachMatrix(range, [&](const SourcePtr& matrix, Range inside, int64_t done) {
            const int64_t firstRow = inside.first / width_;
            const Range rows{firstRow, (inside.end() - 1) / width_ - firstRow + 1};
            const SourcePtr columns = rows.count == rows_ ? matrix : slice(matrix, 1, rows);
            std::byte* in = columnsMemory.take(columns->bytes()).data();
            columns->read(columns->whole(), in);

            std::byte* target = out + done * bytes;
            const bool isWholeRows = inside.count == columns->count();
            std::byte* turned = isWholeRows ? target : rowsMemory.take(columns->bytes()).data();
            transpose({in, rows.count, turned, width_, rows.count, width_}, bytes);
            if (!isWholeRows)
                std::memcpy(target, turned + inside.first % width_ * bytes, inside.count * bytes);
        });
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
