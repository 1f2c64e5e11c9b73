#include "core/layouts/deepspeed/join_slices.h"

#include <algorithm>
#include <functional>
#include <span>

#include "core/base/checked.h"
#include "core/base/error.h"
#include "core/layouts/deepspeed/split_model.h"
#include "core/model/nodes.h"
#include "core/model/value_reader.h"
#include "core/numeric/cast.h"
#include "core/numeric/vectorize.h"

namespace lens::deepspeed {
namespace {

using Widths = std::vector<std::vector<int64_t>>;  // [sub-parameter][rank]

void requireAlike(const Slices& slices) {
    for (const SourcePtr& one : slices) {
        if (one->shape() != slices[0]->shape() || one->dtype() != slices[0]->dtype()) {
            throw Malformed("its rule says that every rank has all of it, but their shapes differ");
        }
    }
}

/// Adds in rank order and divides, rounding to the stored dtype after each step as torch does.
SourcePtr sumOver(const Slices& slices, size_t divisor) {
    const DType dtype = slices[0]->dtype();
    if (!isCastTarget(dtype)) throw Malformed("a tensor of {} cannot be summed", nameOf(dtype));
    return computed(dtype, slices[0]->shape(), slices, [slices, dtype, divisor](Range range, std::byte* out) {
        ValueReader reader;
        std::vector<float> sum(range.count);
        const auto roundSum = [&] {
            castElements(DType::F32, reinterpret_cast<const std::byte*>(sum.data()), dtype, out, range.count);
            decodeElements(dtype, out, std::span(sum));
        };
        for (const SourcePtr& one : slices) {
            std::ranges::transform(sum, reader.values<float>(*one, range), sum.begin(), std::plus{});
            roundSum();
        }
        for (float& value : sum) value = withStandardNan(value / static_cast<float>(divisor));
        roundSum();
    });
}

/// Each slice holds, along `axis`, its piece of every sub-parameter in turn. So the slices [q0 k0 v0] and
/// [q1 k1 v1] give [q0 q1 k0 k1 v0 v1].
SourcePtr interleave(const Slices& slices, size_t axis, const Widths& widths) {
    std::vector<SourcePtr> pieces;
    std::vector<int64_t> taken(slices.size());
    for (const std::vector<int64_t>& byRank : widths) {
        for (size_t rank = 0; rank < slices.size(); ++rank) {
            pieces.push_back(slice(slices[rank], axis, {taken[rank], byRank[rank]}));
            taken[rank] += byRank[rank];
        }
    }
    for (size_t rank = 0; rank < slices.size(); ++rank) {
        if (taken[rank] != slices[rank]->shape().at(axis)) {
            throw Malformed("its sub-parameters do not fill the slice of rank {}", rank);
        }
    }
    return concat(std::move(pieces), axis);
}

/// Zero if there is no such dimension.
int64_t sizeAlong(const Source& source, size_t axis) {
    return axis < source.shape().size() ? source.shape()[axis] : 0;
}

SourcePtr joinHalves(const Slices& slices) {
    std::vector<int64_t> halves;
    halves.reserve(slices.size());
    for (const SourcePtr& one : slices) halves.push_back(sizeAlong(*one, 0) / 2);
    return interleave(slices, 0, {halves, halves});
}

/// The size on the axis of a slice's view, where the rule leaves that open.
int64_t extentOf(const SubParameters& fused, const Source& slice) {
    Shape others = fused.view;
    others[fused.axis] = 1;
    if (std::ranges::count(others, -1) > 0) return sizeAlong(slice, fused.axis);
    return slice.count() / std::max<int64_t>(elementCount(others), 1);
}

std::vector<int64_t> wholeSizesOf(const SubParameters& fused, const Slices& slices) {
    if (!fused.sizeIsCount) return fused.sizes;
    constexpr int64_t kMostParts = 1 << 16;
    const int64_t whole = extentOf(fused, *slices[0]) * std::ssize(slices);
    const int64_t parts = fused.sizes[0];
    if (parts == whole) return {whole};  // parts of one entry cannot be split, so that is a size after all
    if (parts < 1 || parts > std::min(whole, kMostParts) || whole % parts != 0) {
        throw Malformed("{} entries do not split into {} parts", whole, parts);
    }
    return std::vector<int64_t>(parts, whole / parts);
}

Widths widthsOf(const SubParameters& fused, const Slices& slices) {
    const int64_t ranks = std::ssize(slices);
    Widths widths;
    for (const int64_t size : wholeSizesOf(fused, slices)) {
        const size_t sub = widths.size();
        if (!fused.widths && size % ranks == 0) {
            widths.emplace_back(ranks, size / ranks);
        } else if (fused.widths && sub < fused.widths->size() && std::ssize((*fused.widths)[sub]) == ranks) {
            widths.push_back((*fused.widths)[sub]);
        } else {
            throw Malformed("a sub-parameter of size {} does not split over {} ranks", size, ranks);
        }
    }
    return widths;
}

/// As torch's `view`: a -1 takes what is left.
SourcePtr viewedAs(const SourcePtr& source, Shape shape) {
    if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
        *open = 1;
        const int64_t known = elementCount(shape);
        *open = known > 0 ? source->count() / known : sizeAlong(*source, open - shape.begin());
    }
    if (elementCount(shape) != source->count()) {
        throw Malformed("a slice of shape {} cannot be viewed as {}", formatShape(source->shape()),
                        formatShape(shape));
    }
    return excerpt(source, 0, std::move(shape));
}

/// A rule's view may have more dimensions than the parameter, whose dimension that contains the axis then
/// takes the growth. Two slices of 6 × 8, viewed as 2 × 3 × 8 and joined on the 3, give 2 × 6 × 8, so 12 × 8.
SourcePtr inShapeOfParameter(const SourcePtr& joined, const Slices& slices, size_t axis) {
    const Shape& view = joined->shape();
    Shape shape = slices[0]->shape();
    if (view.size() == shape.size()) return joined;

    const int64_t beforeAxis = elementCount({view.begin(), view.begin() + static_cast<int64_t>(axis)});
    int64_t covered = 1;
    for (size_t dimension = 0; dimension < shape.size(); ++dimension) {
        covered *= shape[dimension];
        if (covered <= beforeAxis) continue;
        shape[dimension] = 0;
        for (const SourcePtr& one : slices) shape[dimension] += sizeAlong(*one, dimension);
        break;
    }
    if (elementCount(shape) != joined->count()) {
        throw Malformed("its rule's shape {} does not fit it", formatShape(view));
    }
    return excerpt(joined, 0, std::move(shape));
}

SourcePtr joinFused(const SubParameters& fused, const Slices& slices) {
    const Widths widths = widthsOf(fused, slices);
    Slices views;
    for (size_t rank = 0; rank < slices.size(); ++rank) {
        Shape view = fused.view;
        view[fused.axis] = 0;
        for (const auto& byRank : widths) view[fused.axis] = checkedAdd(view[fused.axis], byRank[rank]);
        views.push_back(viewedAs(slices[rank], std::move(view)));
    }
    return inShapeOfParameter(interleave(views, fused.axis, widths), slices, fused.axis);
}

SourcePtr joinBy(const JoinRule& rule, const Slices& slices) {
    using enum JoinRule::Kind;
    if (rule.kind == Replicated || rule.addsUp()) requireAlike(slices);
    switch (rule.kind) {
        case Replicated: return slices[0];
        case Average: return sumOver(slices, slices.size());
        case Sum: return sumOver(slices, 1);
        case Halves: return joinHalves(slices);
        case Fused: return joinFused(rule.subParameters, slices);
        case Dimension1: return concat(slices, 1);
        case Dimension0: return concat(slices, 0);
        case Impossible: break;
    }
    throw Malformed("{}", rule.obstacle);
}

}  // namespace

SourcePtr joinSlices(const JoinRule& rule, const std::vector<SourcePtr>& slices) {
    const SourcePtr joined = joinBy(rule, slices);
    return rule.realRows ? slice(joined, 0, {0, *rule.realRows}) : joined;
}

}  // namespace lens::deepspeed
