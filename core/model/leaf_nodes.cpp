// The nodes that end a recipe: stored, missing and computed data.

#include <algorithm>
#include <cstring>

#include "core/base/buffer.h"
#include "core/base/error.h"
#include "core/base/limits.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

class Stored final : public Source {
public:
    explicit Stored(StoredTensor tensor)
        : Source(tensor.dtype, tensor.shape, false),
          contiguous_(tensor.isContiguous()),
          tensor_(std::move(tensor)) {}

private:
    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        if (contiguous_) return queue({tensor_.offset + range.first, range.count}, out, batch);

        const int64_t width = sizeOf(dtype());
        Range reach{std::numeric_limits<int64_t>::max(), 0};
        int64_t highest = 0;
        forEachRun(range, [&](Range run) {
            reach.first = std::min(reach.first, run.first);
            highest = std::max(highest, run.end());
        });
        reach.count = highest - reach.first;

        constexpr int64_t kWorthReadingWhole = 8 * limits::kMiB;
        if (reach.count * width > kWorthReadingWhole) {
            return forEachRun(range, [&](Range run) {
                queue(run, out, batch);
                out += run.count * width;
            });
        }
        Buffer buffer;
        const auto all = buffer.take(reach.count * width);
        tensor_.storage->file().read(tensor_.storage->offset() + reach.first * width, all);
        forEachRun(range, [&](Range run) {
            std::memcpy(out, all.data() + (run.first - reach.first) * width, run.count * width);
            out += run.count * width;
        });
    }

    void doVisit(Range range, const PartVisitor& visit) const override {
        visit({tensor_.storage.get(), nullptr, range.first, range.end() - 1, range.count});
    }

    void queue(Range inStorage, std::byte* out, ReadBatch& batch) const {
        const int64_t width = sizeOf(dtype());
        batch.add(tensor_.storage->file(), tensor_.storage->offset() + inStorage.first * width,
                  {out, static_cast<size_t>(inStorage.count * width)});
    }

    /// Calls `use` with each run of storage elements that the range maps to, in the tensor's order.
    template <class Use>
    void forEachRun(Range range, Use use) const {
        const int64_t rowLength = shape().back();
        const int64_t step = tensor_.strides.back();
        for (int64_t index = range.first; index < range.end();) {
            int64_t start = tensor_.offset;
            int64_t rest = index;
            for (size_t axis = shape().size(); axis-- > 0; rest /= shape()[axis]) {
                start += rest % shape()[axis] * tensor_.strides[axis];
            }
            const int64_t inRow = std::min(rowLength - index % rowLength, range.end() - index);
            if (step == 1) {
                use(Range{start, inRow});
            } else {
                for (int64_t i = 0; i < inRow; ++i) use(Range{start + i * step, 1});
            }
            index += inRow;
        }
    }

    bool contiguous_;
    StoredTensor tensor_;
};

class Missing final : public Source {
public:
    Missing(LossPtr loss, DType dtype, Shape shape)
        : Source(dtype, std::move(shape), true), loss_(std::move(loss)) {}

private:
    void doGather(Range /*range*/, std::byte* /*out*/, ReadBatch& /*batch*/) const override {
        throw Error(loss_->message);
    }

    void doVisit(Range range, const PartVisitor& visit) const override {
        visit({nullptr, loss_.get(), range.first, range.end() - 1, range.count});
    }

    LossPtr loss_;
};

class Computed final : public Source {
public:
    Computed(DType dtype, Shape shape, std::vector<SourcePtr> inputs, Compute compute)
        : Source(dtype, std::move(shape), std::ranges::any_of(inputs, &Source::mayBeLost)),
          inputs_(std::move(inputs)),
          compute_(std::move(compute)) {}

private:
    void doGather(Range range, std::byte* out, ReadBatch& /*batch*/) const override { compute_(range, out); }

    void doVisit(Range range, const PartVisitor& visit) const override {
        for (const SourcePtr& input : inputs_) {
            if (input->shape() == shape()) {
                input->visitParts(range, visit);
                continue;
            }
            input->visitParts(input->whole(), [&](const Part& part) {  // any of it may matter to any element
                visit({part.storage, part.loss, range.first, range.end() - 1, range.count});
            });
        }
    }

    std::vector<SourcePtr> inputs_;
    Compute compute_;
};

}  // namespace

SourcePtr stored(StoredTensor tensor) {
    return std::make_shared<Stored>(std::move(tensor));
}

SourcePtr missing(LossPtr loss, DType dtype, Shape shape) {
    return std::make_shared<Missing>(std::move(loss), dtype, std::move(shape));
}

SourcePtr computed(DType dtype, Shape shape, std::vector<SourcePtr> inputs, Compute compute) {
    return std::make_shared<Computed>(dtype, std::move(shape), std::move(inputs), std::move(compute));
}

}  // namespace lens
