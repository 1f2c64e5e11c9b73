// The nodes that cut and join other sources.

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/base/buffer.h"
#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

/// The elements that one step along `axis` spans.
int64_t stepOf(const Shape& shape, size_t axis) {
    return std::reduce(shape.begin() + static_cast<int64_t>(axis) + 1, shape.end(), int64_t{1},
                       std::multiplies{});
}

/// The same columns of every row of a matrix: how a part lies in a whole that is cut along any one axis.
struct Band {
    int64_t rowLength = 0;
    Range columns;

    int64_t elementsBefore(int64_t wholeIndex) const {
        return wholeIndex / rowLength * columns.count +
               std::clamp<int64_t>(wholeIndex % rowLength - columns.first, 0, columns.count);
    }
    Range inPart(Range whole) const {
        const int64_t first = elementsBefore(whole.first);
        return {first, elementsBefore(whole.end()) - first};
    }
    int64_t inWhole(int64_t partIndex) const {
        return partIndex / columns.count * rowLength + columns.first + partIndex % columns.count;
    }

    /// Calls `use(run in the whole, elements done)` for each row that a range of the part touches.
    template <class Use>
    void forEachRow(Range part, Use use) const {
        for (int64_t done = 0; done < part.count;) {
            const int64_t index = part.first + done;
            const int64_t now = std::min(columns.count - index % columns.count, part.count - done);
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

class Window final : public Source {
public:
    Window(SourcePtr source, int64_t first, Shape shape)
        : Source(source->dtype(), std::move(shape), source->mayBeLost()),
          source_(std::move(source)),
          first_(first) {}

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
    Concat(std::vector<SourcePtr> parts, size_t axis, Shape joined)
        : Source(parts[0]->dtype(), std::move(joined), std::ranges::any_of(parts, &Source::mayBeLost)),
          parts_(std::move(parts)) {
        const int64_t step = stepOf(shape(), axis);
        int64_t column = 0;
        for (const SourcePtr& part : parts_) {
            bands_.push_back({shape()[axis] * step, {column, part->shape()[axis] * step}});
            column = bands_.back().columns.end();
        }
    }

private:
    template <class Use>
    void forEachPart(Range range, Use use) const {
        const int64_t rowLength = bands_[0].rowLength;
        const bool inOneRow = range.first / rowLength == (range.end() - 1) / rowLength;
        const Range columns = inOneRow ? Range{range.first % rowLength, range.count} : Range{0, rowLength};
        auto band = std::ranges::partition_point(
            bands_, [&](const Band& b) { return b.columns.end() <= columns.first; });
        for (; band != bands_.end() && band->columns.first < columns.end(); ++band) {
            const Range wanted = band->inPart(range);
            if (wanted.count > 0) use(*parts_[band - bands_.begin()], *band, wanted, inOneRow);
        }
    }

    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        const int64_t width = sizeOf(dtype());
        Buffer buffer;
        forEachPart(range, [&](const Source& part, const Band& band, Range wanted, bool inOneRow) {
            if (inOneRow)
                return part.gather(wanted, out + (band.inWhole(wanted.first) - range.first) * width, batch);
            std::byte* rows = buffer.take(wanted.count * width).data();
            part.read(wanted, rows);
            band.forEachRow(wanted, [&](Range run, int64_t done) {
                std::memcpy(out + (run.first - range.first) * width, rows + done * width, run.count * width);
            });
        });
    }

    void doVisit(Range range, const PartVisitor& visit) const override {
        forEachPart(range, [&](const Source& source, const Band& band, Range wanted, bool /*inOneRow*/) {
            source.visitParts(wanted, [&](const Part& part) {
                visit(
                    {part.storage, part.loss, band.inWhole(part.first), band.inWhole(part.last), part.count});
            });
        });
    }

    std::vector<SourcePtr> parts_;
    std::vector<Band> bands_;
};

class Slice final : public Source {
public:
    Slice(SourcePtr source, Shape shape, Band band)
        : Source(source->dtype(), std::move(shape), source->mayBeLost()),
          source_(std::move(source)),
          band_(band) {}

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

void requireOneDType(const std::vector<SourcePtr>& parts) {
    for (const SourcePtr& part : parts) {
        if (part->dtype() != parts[0]->dtype()) {
            throw Error("one piece is {} and another {}", nameOf(parts[0]->dtype()), nameOf(part->dtype()));
        }
    }
}

void requireAxis(const Shape& shape, size_t axis) {
    if (axis >= shape.size())
        throw Error("a tensor of shape {} has no dimension {}", formatShape(shape), axis);
}

}  // namespace

SourcePtr window(SourcePtr source, int64_t first, Shape shape) {
    if (first == 0 && shape == source->shape()) return source;
    if (first < 0 || checkedAdd(first, elementCount(shape)) > source->count()) {
        throw Error("a tensor of shape {} at offset {} does not fit in {} elements", formatShape(shape),
                    first, source->count());
    }
    return std::make_shared<Window>(std::move(source), first, std::move(shape));
}

SourcePtr concat(std::vector<SourcePtr> parts, size_t axis) {
    requireOneDType(parts);
    Shape joined = parts.at(0)->shape();
    requireAxis(joined, axis);
    if (parts.size() == 1) return parts[0];
    joined[axis] = 0;
    for (const SourcePtr& part : parts) {
        Shape expected = joined;
        expected[axis] = axis < part->shape().size() ? part->shape()[axis] : 0;
        if (part->shape() != expected) {
            throw Error("pieces of shapes {} and {} do not join on dimension {}",
                        formatShape(parts[0]->shape()), formatShape(part->shape()), axis);
        }
        joined[axis] = checkedAdd(joined[axis], expected[axis]);
    }
    return std::make_shared<Concat>(std::move(parts), axis, std::move(joined));
}

SourcePtr slice(SourcePtr source, size_t axis, Range kept) {
    Shape shape = source->shape();
    requireAxis(shape, axis);
    if (kept.first < 0 || kept.count < 0 || checkedAdd(kept.first, kept.count) > shape[axis]) {
        throw Error("dimension {} of shape {} has no entries {} to {}", axis, formatShape(shape), kept.first,
                    kept.end());
    }
    const int64_t step = stepOf(shape, axis);
    const Band band{shape[axis] * step, {kept.first * step, kept.count * step}};
    shape[axis] = kept.count;
    if (band.rowLength == source->count())
        return window(std::move(source), band.columns.first, std::move(shape));
    return std::make_shared<Slice>(std::move(source), std::move(shape), band);
}

Stripes::Stripes(std::vector<SourcePtr> buffers)
    : ranks(std::move(buffers)), mayBeLost(std::ranges::any_of(ranks, &Source::mayBeLost)) {
    requireOneDType(ranks);
}

SourcePtr striped(std::shared_ptr<const Stripes> stripes, int64_t offset, Shape shape) {
    return std::make_shared<Striped>(std::move(stripes), offset, std::move(shape));
}

}  // namespace lens
