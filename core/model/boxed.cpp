// A tiling is checked when its tensor is listed, and then forgotten. On first use it is made again, and
// becomes a recipe of the ordinary nodes: a `concat` for each slab, and a `slice` of each box that is cut.

#include <fmt/ranges.h>

#include <atomic>
#include <mutex>

#include "core/base/error.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

class Assembler {
public:
    Assembler(const Source& tensor, const BoxList& list, LossPtr causeOfHoles)
        : tensor_(tensor),
          list_(list),
          causeOfHoles_(std::move(causeOfHoles)),
          boxes_(list.boxes()),
          values_(boxes_.size()) {}

    SourcePtr assemble() { return recipeOf(tile(tensor_.shape(), boxes_).whole); }

private:
    SourcePtr recipeOf(const Slab& slab) {
        if (slab.box) return partOf(*slab.box);
        if (slab.inner.empty()) return hole();
        std::vector<SourcePtr> parts;
        parts.reserve(slab.inner.size());
        for (const Slab& inner : slab.inner) {
            spans_.push_back(inner.span);
            parts.push_back(recipeOf(inner));
            spans_.pop_back();
        }
        return concat(std::move(parts), spans_.size());
    }

    SourcePtr partOf(size_t box) {
        if (!values_[box]) values_[box] = list_.valuesOf(box);
        SourcePtr part = values_[box];
        for (size_t axis = 0; axis < spans_.size(); ++axis) {
            const Range kept{spans_[axis].first - boxes_[box].corner[axis], spans_[axis].count};
            if (kept.count != boxes_[box].shape[axis]) part = slice(std::move(part), axis, kept);
        }
        return part;
    }

    SourcePtr hole() const {
        Shape shape = tensor_.shape();
        for (size_t axis = 0; axis < spans_.size(); ++axis) shape[axis] = spans_[axis].count;
        return missing(causeOfHoles_, tensor_.dtype(), std::move(shape));
    }

    const Source& tensor_;
    const BoxList& list_;
    LossPtr causeOfHoles_;
    std::vector<Box> boxes_;
    std::vector<SourcePtr> values_;
    std::vector<Range> spans_;  // of the slabs that lead to the current one
};

bool isAnyLost(const BoxList& list, int64_t boxes) {
    for (int64_t box = 0; box < boxes; ++box) {
        if (list.isLost(box)) return true;
    }
    return false;
}

class Boxed final : public Source {
public:
    Boxed(DType dtype, Shape shape, std::shared_ptr<const BoxList> list, int64_t boxes, LossPtr causeOfHoles)
        : Source(dtype, std::move(shape), causeOfHoles || isAnyLost(*list, boxes)),
          list_(std::move(list)),
          boxes_(boxes),
          causeOfHoles_(std::move(causeOfHoles)) {}

    /// With many ranks a small tensor is a sliver of each file, and the next tensor's lies right behind it.
    int64_t bytesWorthGathering() const override {
        constexpr int64_t kWorthARead = 32 << 10;
        return boxes_ * kWorthARead;
    }

private:
    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        recipe().gather(range, out, batch);
    }
    void doVisit(Range range, const PartVisitor& visit) const override { recipe().visitParts(range, visit); }

    const Source& recipe() const {
        if (isAssembled_) return *recipe_;
        const std::scoped_lock lock(mutex_);
        if (!isAssembled_) recipe_ = Assembler(*this, *list_, causeOfHoles_).assemble();
        isAssembled_ = true;
        return *recipe_;
    }

    std::shared_ptr<const BoxList> list_;
    int64_t boxes_;
    LossPtr causeOfHoles_;  // null if there are none
    mutable std::mutex mutex_;
    mutable std::atomic<bool> isAssembled_ = false;
    mutable SourcePtr recipe_;
};

}  // namespace

SourcePtr boxed(DType dtype, Shape shape, std::shared_ptr<const BoxList> list, LossPtr causeOfHoles) {
    const std::vector<Box> boxes = list->boxes();
    const std::optional<Shape> hole = tile(shape, boxes).firstHole;
    if (hole && !causeOfHoles)
        throw Malformed("its pieces leave a hole at [{}] of {}", fmt::join(*hole, ", "), formatShape(shape));
    return std::make_shared<Boxed>(dtype, std::move(shape), std::move(list), std::ssize(boxes),
                                   hole ? std::move(causeOfHoles) : nullptr);
}

}  // namespace lens
