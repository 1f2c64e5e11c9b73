// The nodes that cut and combine other sources.

#include <algorithm>
#include <cstring>

#include "core/base/buffer.h"
#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

/// The same columns of every row of a matrix: how an input lies in a whole that is cut along any one axis.
struct Band {
    int64_t rowLength = 0;
    Range columns;

    int64_t elementsBefore(int64_t wholeIndex) const {
        return wholeIndex / rowLength * columns.count +
               std::clamp<int64_t>(wholeIndex % rowLength - columns.first, 0, columns.count);
    }
    Range inInput(Range whole) const {
        const int64_t first = elementsBefore(whole.first);
        return {first, elementsBefore(whole.end()) - first};
    }
    int64_t inWhole(int64_t inputIndex) const {
        return inputIndex / columns.count * rowLength + columns.first + inputIndex % columns.count;
    }

    /// Calls `use(run in the whole, elements done)` for each row that a range of the input touches.
    template <class Use>
    void forEachRow(Range range, Use use) const {
        for (int64_t done = 0; done < range.count;) {
            const int64_t index = range.first + done;
            const int64_t now = std::min(columns.count - index % columns.count, range.count - done);
            use(Range{inWhole(index), now}, done);
            done += now;
        }
    }
};

void visitShifted(const Source& source, Range range, int64_t shift, const PartVisitor& visit) {
    source.visitParts(range, [&visit, shift](const Part& part) {
        visit({part.storage, part.loss, part.first + shift, part.last + shift, part.count});
    });
}

class Excerpt final : public Source {
public:
    Excerpt(SourcePtr source, int64_t first, Shape shape)
        : Source(source->dtype(), std::move(shape), source->mayBeLost()),
          source_(std::move(source)),
          first_(first) {}

    int64_t bytesWorthGathering() const override { return source_->bytesWorthGathering(); }

private:
    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        source_->gather({first_ + range.first, range.count}, out, batch);
    }
    void doVisit(Range range, const PartVisitor& visit) const override {
        visitShifted(*source_, {first_ + range.first, range.count}, -first_, visit);
    }

    SourcePtr source_;
    int64_t first_;
};

class Concat final : public Source {
public:
    Concat(std::vector<SourcePtr> inputs, size_t axis, Shape combined)
        : Source(inputs[0]->dtype(), std::move(combined), std::ranges::any_of(inputs, &Source::mayBeLost)),
          inputs_(std::move(inputs)) {
        const int64_t step = flatStride(shape(), axis);
        int64_t column = 0;
        for (const SourcePtr& input : inputs_) {
            bands_.push_back({shape()[axis] * step, {column, input->shape()[axis] * step}});
            column = bands_.back().columns.end();
            worthGathering_ = std::max(worthGathering_, input->bytesWorthGathering());
        }
    }

    int64_t bytesWorthGathering() const override { return worthGathering_; }

private:
    template <class Use>
    void forEachInput(Range range, Use use) const {
        const int64_t rowLength = bands_[0].rowLength;
        const bool inOneRow = range.first / rowLength == (range.end() - 1) / rowLength;
        const Range columns = inOneRow ? Range{range.first % rowLength, range.count} : Range{0, rowLength};
        auto band = std::ranges::partition_point(
            bands_, [&](const Band& b) { return b.columns.end() <= columns.first; });
        for (; band != bands_.end() && band->columns.first < columns.end(); ++band) {
            const Range wanted = band->inInput(range);
            if (wanted.count > 0) use(*inputs_[band - bands_.begin()], *band, wanted, inOneRow);
        }
    }

    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        const int64_t width = sizeOf(dtype());
        Buffer buffer;
        forEachInput(range, [&](const Source& input, const Band& band, Range wanted, bool inOneRow) {
            if (inOneRow)
                return input.gather(wanted, out + (band.inWhole(wanted.first) - range.first) * width, batch);
            std::byte* rows = buffer.take(wanted.count * width).data();
            input.read(wanted, rows);
            band.forEachRow(wanted, [&](Range run, int64_t done) {
                std::memcpy(out + (run.first - range.first) * width, rows + done * width, run.count * width);
            });
        });
    }

    void doVisit(Range range, const PartVisitor& visit) const override {
        forEachInput(range, [&](const Source& source, const Band& band, Range wanted, bool /*inOneRow*/) {
            source.visitParts(wanted, [&](const Part& part) {
                visit(
                    {part.storage, part.loss, band.inWhole(part.first), band.inWhole(part.last), part.count});
            });
        });
    }

    std::vector<SourcePtr> inputs_;
    std::vector<Band> bands_;
    int64_t worthGathering_ = 0;
};

class Narrowed final : public Source {
public:
    Narrowed(SourcePtr source, Shape shape, Band band)
        : Source(source->dtype(), std::move(shape), source->mayBeLost()),
          source_(std::move(source)),
          band_(band) {}

    int64_t bytesWorthGathering() const override { return source_->bytesWorthGathering(); }

private:
    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        band_.forEachRow(range, [&](Range run, int64_t done) {
            source_->gather(run, out + done * sizeOf(dtype()), batch);
        });
    }
    void doVisit(Range range, const PartVisitor& visit) const override {
        band_.forEachRow(range, [&](Range run, int64_t done) {
            visitShifted(*source_, run, range.first + done - run.first, visit);
        });
    }

    SourcePtr source_;
    Band band_;
};

class Striped final : public Source {
public:
    Striped(std::shared_ptr<const Stripes> stripes, int64_t offset, Shape shape)
        : Source(stripes->ranks[0]->dtype(), std::move(shape), stripes->mayBeLost),
          stripes_(std::move(stripes)),
          offset_(offset),
          piece_(ceilDivide(count(), std::ssize(stripes_->ranks))) {}

    /// With many ranks a small tensor is a sliver of each file, and the next tensor's lies right behind it.
    int64_t bytesWorthGathering() const override {
        constexpr int64_t kWorthARead = 32 << 10;
        return std::ssize(stripes_->ranks) * kWorthARead;
    }

private:
    template <class Use>
    void forEachRank(Range range, Use use) const {
        int64_t rank = range.first / piece_;
        for (int64_t index = range.first; index < range.end(); ++rank) {
            const int64_t now = std::min((rank + 1) * piece_, range.end()) - index;
            use(*stripes_->ranks[rank], Range{offset_ + index - rank * piece_, now}, index);
            index += now;
        }
    }

    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        const int64_t width = sizeOf(dtype());
        forEachRank(range, [&](const Source& rank, Range run, int64_t index) {
            rank.gather(run, out + (index - range.first) * width, batch);
        });
    }
    void doVisit(Range range, const PartVisitor& visit) const override {
        forEachRank(range, [&](const Source& rank, Range run, int64_t index) {
            visitShifted(rank, run, index - run.first, visit);
        });
    }

    std::shared_ptr<const Stripes> stripes_;
    int64_t offset_;
    int64_t piece_;
};

void requireOneDType(const std::vector<SourcePtr>& inputs) {
    for (const SourcePtr& input : inputs) {
        if (input->dtype() != inputs[0]->dtype()) {
            throw Malformed("one piece is {} and another {}", nameOf(inputs[0]->dtype()),
                            nameOf(input->dtype()));
        }
    }
}

void requireAxis(const Shape& shape, size_t axis) {
    if (axis >= shape.size())
        throw Malformed("a tensor of shape {} has no dimension {}", formatShape(shape), axis);
}

}  // namespace

SourcePtr excerpt(SourcePtr source, int64_t first, Shape shape) {
    if (first == 0 && shape == source->shape()) return source;
    if (first < 0 || checkedAdd(first, elementCount(shape)) > source->count()) {
        throw Malformed("a tensor of shape {} at offset {} does not fit in {} elements", formatShape(shape),
                        first, source->count());
    }
    return std::make_shared<Excerpt>(std::move(source), first, std::move(shape));
}

SourcePtr concat(std::vector<SourcePtr> inputs, size_t axis) {
    requireOneDType(inputs);
    Shape combined = inputs.at(0)->shape();
    requireAxis(combined, axis);
    if (inputs.size() == 1) return inputs[0];
    combined[axis] = 0;
    for (const SourcePtr& input : inputs) {
        Shape expected = combined;
        expected[axis] = axis < input->shape().size() ? input->shape()[axis] : 0;
        if (input->shape() != expected) {
            throw Malformed("pieces of shapes {} and {} do not join on dimension {}",
                            formatShape(inputs[0]->shape()), formatShape(input->shape()), axis);
        }
        combined[axis] = checkedAdd(combined[axis], expected[axis]);
    }
    return std::make_shared<Concat>(std::move(inputs), axis, std::move(combined));
}

SourcePtr slice(SourcePtr source, size_t axis, Range kept) {
    Shape shape = source->shape();
    requireAxis(shape, axis);
    if (kept.first < 0 || kept.count < 0 || checkedAdd(kept.first, kept.count) > shape[axis]) {
        throw Malformed("dimension {} of shape {} has no entries {} to {}", axis, formatShape(shape),
                        kept.first, kept.end());
    }
    const int64_t step = flatStride(shape, axis);
    const Band band{shape[axis] * step, {kept.first * step, kept.count * step}};
    shape[axis] = kept.count;
    if (band.rowLength == source->count())
        return excerpt(std::move(source), band.columns.first, std::move(shape));
    return std::make_shared<Narrowed>(std::move(source), std::move(shape), band);
}

Stripes::Stripes(std::vector<SourcePtr> buffers)
    : ranks(std::move(buffers)), mayBeLost(std::ranges::any_of(ranks, &Source::mayBeLost)) {
    requireOneDType(ranks);
}

SourcePtr striped(std::shared_ptr<const Stripes> stripes, int64_t offset, Shape shape) {
    return std::make_shared<Striped>(std::move(stripes), offset, std::move(shape));
}

}  // namespace lens
