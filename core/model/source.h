#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/base/dtype.h"
#include "core/base/finding.h"
#include "core/base/shape.h"
#include "core/formats/storage.h"
#include "core/io/read_batch.h"
#include "core/values/tensor_info.h"

namespace lens {

/// Why some data cannot be had.
using Loss = Finding;
using LossPtr = std::shared_ptr<const Loss>;

/// Elements of a tensor that lie in one storage, or that are lost.
struct Part {
    const Storage* storage = nullptr;
    const Loss* loss = nullptr;
    int64_t first = 0;  // flat indices; a column slice holds only `count` of those from first to last
    int64_t last = 0;
    int64_t count = 0;
};
using PartVisitor = std::function<void(const Part&)>;

/// A recipe for a tensor: it fills a buffer with any flat range of its elements. Immutable and thread-safe.
class Source {
public:
    Source(DType dtype, Shape shape, bool mayBeLost)
        : dtype_(dtype), shape_(std::move(shape)), count_(elementCount(shape_)), mayBeLost_(mayBeLost) {}
    virtual ~Source() = default;

    DType dtype() const { return dtype_; }
    const Shape& shape() const { return shape_; }
    int64_t count() const { return count_; }
    int64_t bytes() const { return count_ * sizeOf(dtype_); }
    Range whole() const { return {0, count_}; }
    TensorForm form() const { return {shape_, dtype_, firstLoss() != nullptr}; }

    void read(Range range, std::byte* out) const;

    /// Like `read`, but `out` is filled only once the batch has run.
    void gather(Range range, std::byte* out, ReadBatch& batch) const;

    /// Says where the range lies, without touching any file.
    void visitParts(Range range, const PartVisitor& visit) const;

    /// Null when every element can be read.
    const Loss* firstLoss() const;
    bool mayBeLost() const { return mayBeLost_; }

    /// How many bytes of consecutive elements it takes for each read of a file to be worth its system call.
    /// Zero if any amount will do.
    virtual int64_t bytesWorthGathering() const { return 0; }

private:
    // The range is inside the tensor and not empty.
    virtual void doGather(Range range, std::byte* out, ReadBatch& batch) const = 0;
    virtual void doVisit(Range range, const PartVisitor& visit) const = 0;

    DType dtype_;
    Shape shape_;
    int64_t count_;
    bool mayBeLost_;
};
using SourcePtr = std::shared_ptr<const Source>;

}  // namespace lens
