// LoRA leaves a weight W frozen and trains two thin matrices beside it. Merging gives W + scale * (B @ A):
//
//     W, 4096 x 4096   +   (alpha / r) *   B, 4096 x r   @   A, r x 4096
//
// Rows i to j of the sum need only those rows of W and of B, and all of the small A. So the merged weight is
// a recipe like any other, which is computed piece by piece as it is written. Embeddings and GPT-2's Conv1D
// store W as inputs x outputs; for them the product is transposed, and A and B change roles. A convolution is
// a matrix whose inputs are its channels times its kernel.
//
// Fused experts are a stack of E matrices with one pair of factors, of rank E * r. Expert e owns the e-th r
// rows of A, and every E-th column of B from column e on.

#include "core/transform/lora_sums.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "core/model/nodes.h"
#include "core/model/value_reader.h"

namespace lens {
namespace {

int64_t inputsOf(const LoraFactors& factors) {
    return factors.a->count() / factors.rank();
}

/// Each expert's columns are spread over all of B. So B is read once, and kept while a thread works on it.
class SharedValues {
public:
    explicit SharedValues(SourcePtr source) : source_(std::move(source)) {}

    /// Valid until this thread calls it again, on any object.
    const float* get() {
        thread_local std::shared_ptr<const std::vector<float>> inUse;
        const std::scoped_lock lock(mutex_);
        inUse = values_.lock();
        if (!inUse) {
            ValueReader reader;
            const auto values = reader.values<float>(*source_, source_->whole());
            inUse = std::make_shared<const std::vector<float>>(values.begin(), values.end());
            values_ = inUse;
        }
        return inUse->data();
    }

private:
    SourcePtr source_;
    std::mutex mutex_;
    std::weak_ptr<const std::vector<float>> values_;
};

class MergedWeight {
public:
    MergedWeight(SourcePtr weight, const LoraFactors& factors, ProductLayout layout, float scale,
                 const Arithmetic& arithmetic)
        : weight_(std::move(weight)),
          a_(excerpt(factors.a, 0, {factors.rank(), inputsOf(factors)})),
          b_(excerpt(factors.b, 0, {factors.b->shape()[0], factors.rank()})),
          layout_(layout),
          rank_(factors.rank() / layout.experts),
          scale_(scale),
          arithmetic_(&arithmetic),
          allOfB_(layout.experts > 1 ? std::make_shared<SharedValues>(b_) : nullptr) {}

    void operator()(Range range, std::byte* out) const {
        const int64_t size = weight_->count() / layout_.experts;
        auto* values = reinterpret_cast<float*>(out);
        for (int64_t first = range.first; first < range.end();) {
            const Range inExpert{first % size, std::min(size - first % size, range.end() - first)};
            mergeExpert(first / size, inExpert, values + (first - range.first));
            first += inExpert.count;
        }
    }

private:
    int64_t inputs() const { return a_->shape()[1]; }
    int64_t outputs() const { return b_->shape()[0]; }

    void mergeExpert(int64_t expert, Range range, float* out) const {
        thread_local std::array<ValueReader, 3> readers;
        thread_local std::vector<float> sum;

        const bool isTransposed = layout_.isTransposed;
        const int64_t width = isTransposed ? outputs() : inputs();
        const int64_t firstRow = range.first / width;
        const Range rows{firstRow, (range.end() - 1) / width - firstRow + 1};
        const MatrixView a = columnsOfA(expert, isTransposed ? rows : Range{0, inputs()}, readers[1]);
        const MatrixView b = rowsOfB(expert, isTransposed ? Range{0, outputs()} : rows, readers[2]);

        const int64_t start = expert * inputs() * outputs() + rows.first * width;
        const auto frozen = readers[0].values<float>(*weight_, {start, rows.count * width});
        sum.assign(frozen.begin(), frozen.end());
        arithmetic_->addProduct(sum, isTransposed ? a.transposed() : b, isTransposed ? b.transposed() : a,
                                scale_);
        std::copy_n(sum.begin() + range.first % width, range.count, out);
    }

    MatrixView columnsOfA(int64_t expert, Range columns, ValueReader& reader) const {
        const SourcePtr part = slice(slice(a_, 0, {expert * rank_, rank_}), 1, columns);
        return {reader.values<float>(*part, part->whole()).data(), rank_, columns.count, columns.count};
    }

    MatrixView rowsOfB(int64_t expert, Range rows, ValueReader& reader) const {
        const int64_t width = rank_ * layout_.experts;
        const float* first = allOfB_
                                 ? allOfB_->get() + rows.first * width + expert
                                 : reader.values<float>(*b_, {rows.first * width, rows.count * width}).data();
        return {first, rows.count, rank_, width, layout_.experts};
    }

    SourcePtr weight_;
    SourcePtr a_;
    SourcePtr b_;
    ProductLayout layout_;
    int64_t rank_;  // of one expert
    float scale_;
    const Arithmetic* arithmetic_;
    std::shared_ptr<SharedValues> allOfB_;
};

}  // namespace

bool ProductLayout::fits(const Shape& weight, const LoraFactors& factors) const {
    const Shape& a = factors.a->shape();
    const int64_t outputs = factors.b->shape()[0];
    Shape product = a;
    product[0] = outputs;
    if (isTransposed) std::ranges::reverse(product);
    if (experts > 1) product.insert(product.begin(), experts);
    return weight == product && factors.rank() % experts == 0;
}

SourcePtr withProduct(const SourcePtr& weight, const LoraFactors& factors, ProductLayout layout, float scale,
                      const Arithmetic& arithmetic) {
    return computed(DType::F32, weight->shape(), {weight, factors.a, factors.b},
                    MergedWeight(weight, factors, layout, scale, arithmetic));
}

SourcePtr resized(const SourcePtr& source, size_t axis, int64_t size) {
    if (size <= source->shape()[axis]) return slice(source, axis, {0, size});
    Shape padding = source->shape();
    padding[axis] = size - padding[axis];
    return concat({source, zeros(source->dtype(), std::move(padding))}, axis);
}

SourcePtr zeros(DType dtype, Shape shape) {
    return computed(dtype, std::move(shape), {}, [dtype](Range range, std::byte* out) {
        std::fill_n(out, range.count * sizeOf(dtype), std::byte{0});
    });
}

SourcePtr withRows(const SourcePtr& weight, const std::vector<int64_t>& indices, const SourcePtr& rows) {
    const auto compute = [weight, indices, rows](Range range, std::byte* out) {
        thread_local ValueReader reader;
        auto* values = reinterpret_cast<float*>(out);
        std::ranges::copy(reader.values<float>(*weight, range), values);
        const int64_t width = weight->shape()[1];
        for (int64_t row = 0; row < std::ssize(indices); ++row) {
            const int64_t start = indices[row] * width;
            const int64_t first = std::max(start, range.first);
            const int64_t count = std::min(start + width, range.end()) - first;
            if (count <= 0) continue;
            std::ranges::copy(reader.values<float>(*rows, {row * width + first - start, count}),
                              values + (first - range.first));
        }
    };
    return computed(DType::F32, weight->shape(), {weight, rows}, compute);
}

}  // namespace lens
