// Python's slicing, as a node. What is picked lies in runs of equal length, one for each position on the
// outer axes. Runs that nearly touch are read as one stretch, so `t[:, ::2]` is no read for each element:
//
//     source      . a . a . a . . . . . . . . . . . b . b . b .
//     stretches     ---------                       ---------

#include <algorithm>

#include "core/base/buffer.h"
#include "core/model/nodes.h"

namespace lens {
namespace {

bool takesAll(const Pick& pick, int64_t size) {
    return pick.first == 0 && pick.count == size && pick.step == 1;
}

class Picked final : public Source {
public:
    Picked(SourcePtr source, const std::vector<Pick>& picks)
        : Source(source->dtype(), shapeOfPart(source->shape(), picks), source->mayBeLost()),
          source_(std::move(source)) {
        bool isStillOneRun = true;
        for (size_t axis = picks.size(); axis-- > 0 && count() > 0;) {
            const Pick& pick = picks[axis];
            const int64_t stride = flatStride(source_->shape(), axis);
            origin_ += pick.first * stride;
            if (pick.count == 1) continue;
            isStillOneRun = isStillOneRun && pick.step * stride == runLength_;
            if (isStillOneRun) {
                runLength_ *= pick.count;
            } else {
                outerAxes_.push_back({pick.count, pick.step * stride});
            }
        }
    }

    int64_t bytesWorthGathering() const override { return source_->bytesWorthGathering(); }

private:
    struct Axis {
        int64_t count = 0;
        int64_t stride = 0;
    };

    struct Stretch {
        Range cover;  // in the source, as are the runs
        std::vector<Range> runs;
        Range picked;
    };

    int64_t inSource(int64_t index) const {
        int64_t place = origin_ + index % runLength_;
        int64_t run = index / runLength_;
        for (const Axis& axis : outerAxes_) {
            place += run % axis.count * axis.stride;
            run /= axis.count;
        }
        return place;
    }

    template <class Use>
    void forEachStretch(Range range, Use use) const {
        constexpr int64_t kWidestGap = 1 << 10;
        constexpr int64_t kLongestStretch = 1 << 16;
        Stretch stretch;
        for (int64_t index = range.first; index < range.end(); index = stretch.picked.end()) {
            const Range run{inSource(index), std::min(runLength_ - index % runLength_, range.end() - index)};
            const int64_t first = std::min(stretch.cover.first, run.first);
            const Range wider{first, std::max(stretch.cover.end(), run.end()) - first};
            const bool joins = !stretch.runs.empty() && wider.count <= kLongestStretch &&
                               wider.count <= stretch.cover.count + kWidestGap + run.count;
            if (!joins) {
                if (!stretch.runs.empty()) use(stretch);
                stretch.runs.clear();
                stretch.picked = {index, 0};
            }
            stretch.cover = joins ? wider : run;
            stretch.runs.push_back(run);
            stretch.picked.count += run.count;
        }
        use(stretch);
    }

    void doGather(Range range, std::byte* out, ReadBatch& batch) const override {
        const int64_t width = sizeOf(dtype());
        Buffer buffer;
        forEachStretch(range, [&](const Stretch& stretch) {
            std::byte* next = out + (stretch.picked.first - range.first) * width;
            if (stretch.runs.size() == 1) return source_->gather(stretch.cover, next, batch);
            std::byte* covered = buffer.take(stretch.cover.count * width).data();
            source_->read(stretch.cover, covered);
            for (const Range run : stretch.runs)
                next =
                    std::copy_n(covered + (run.first - stretch.cover.first) * width, run.count * width, next);
        });
    }

    void doVisit(Range range, const PartVisitor& visit) const override {
        forEachStretch(range, [&](const Stretch& stretch) {
            const Range own = stretch.picked;
            const int64_t shift = own.first - stretch.cover.first;
            source_->visitParts(stretch.cover, [&](const Part& part) {
                if (stretch.runs.size() == 1)
                    return visit(
                        {part.storage, part.loss, part.first + shift, part.last + shift, part.count});
                visit({part.storage, part.loss, own.first, own.end() - 1, std::min(part.count, own.count)});
            });
        });
    }

    SourcePtr source_;
    int64_t origin_ = 0;
    int64_t runLength_ = 1;
    std::vector<Axis> outerAxes_;  // the innermost first
};

}  // namespace

SourcePtr picked(SourcePtr source, const std::vector<Pick>& picks) {
    if (picks.empty() || std::ranges::equal(picks, source->shape(), takesAll)) return source;
    return std::make_shared<Picked>(std::move(source), picks);
}

}  // namespace lens
