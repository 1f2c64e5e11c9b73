// The nodes that end a recipe: stored, missing and computed data.

#include <algorithm>

#include "core/base/error.h"
#include "core/model/nodes.h"
#include "core/model/strided_read.h"

namespace lens {
namespace {

class Stored final : public Source {
public:
    explicit Stored(StoredTensor tensor)
        : Source(tensor.dtype, tensor.shape, false),
          contiguous_(tensor.isContiguous()),
          tensor_(std::move(tensor)) {}

    int64_t bytesWorthGathering() const override {
        return contiguous_ ? 0 : bytesWorthReadingAtOnce(tensor_);
    }

private:
    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        if (!contiguous_) return readStrided(tensor_, range, out);
        const Storage& storage = *tensor_.storage;
        const int64_t width = sizeOf(dtype());
        batch.add(storage.file(), storage.offset() + (tensor_.offset + range.first) * width,
                  {out, static_cast<size_t>(range.count * width)});
    }

    void doVisit(Range range, const PartVisitor& visit) const override {
        visit({tensor_.storage.get(), nullptr, range.first, range.end() - 1, range.count});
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
        throw Error(*loss_);
    }

    void doVisit(Range range, const PartVisitor& visit) const override {
        visit({nullptr, loss_.get(), range.first, range.end() - 1, range.count});
    }

    LossPtr loss_;
};

class Computed final : public Source {
public:
    Computed(DType dtype, Shape shape, std::vector<SourcePtr> inputs, Compute compute,
             int64_t bytesWorthGathering)
        : Source(dtype, std::move(shape), std::ranges::any_of(inputs, &Source::mayBeLost)),
          inputs_(std::move(inputs)),
          compute_(std::move(compute)),
          bytesWorthGathering_(bytesWorthGathering) {}

    int64_t bytesWorthGathering() const override { return bytesWorthGathering_; }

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
    int64_t bytesWorthGathering_;
};

}  // namespace

SourcePtr stored(StoredTensor tensor) {
    return std::make_shared<Stored>(std::move(tensor));
}

SourcePtr missing(LossPtr loss, DType dtype, Shape shape) {
    return std::make_shared<Missing>(std::move(loss), dtype, std::move(shape));
}

SourcePtr computed(DType dtype, Shape shape, std::vector<SourcePtr> inputs, Compute compute,
                   int64_t bytesWorthGathering) {
    return std::make_shared<Computed>(dtype, std::move(shape), std::move(inputs), std::move(compute),
                                      bytesWorthGathering);
}

}  // namespace lens
