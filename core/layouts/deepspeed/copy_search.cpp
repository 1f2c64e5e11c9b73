#include "core/layouts/deepspeed/copy_search.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>

#include "core/model/derived.h"
#include "core/model/nodes.h"
#include "core/model/value_reader.h"

namespace lens::deepspeed {
namespace {

constexpr int64_t kLeadElements = 8;

std::string leadOf(const Source& source, Range range, DType dtype) {
    ValueReader reader;
    return {reinterpret_cast<const char*>(reader.cast(source, range, dtype)),
            static_cast<size_t>(range.count * sizeOf(dtype))};
}

size_t digestOfSample(const Source& source, DType dtype) {
    return std::hash<std::string>()(sampleOf(source, dtype));
}

/// The share of the copy's first values that lie near the master's from `offset` on.
double closenessOf(const Source& copy, const Source& master, int64_t offset) {
    constexpr int64_t kCompared = 64;
    constexpr float kTolerance = 0.25F;
    const int64_t count = std::min(copy.count(), kCompared);
    ValueReader first;
    ValueReader second;
    const auto own = first.values<float>(copy, {0, count});
    const auto other = second.values<float>(master, {offset, count});
    double near = 0;
    for (int64_t i = 0; i < count; ++i) {
        if (std::abs(own[i] - other[i]) <= kTolerance * std::abs(own[i])) ++near;
    }
    return near / static_cast<double>(count);
}

}  // namespace

void CopySearch::add(size_t index, FlatPlace place) {
    members_.emplace_back(index, place);
    byShape_[copyOf(index).shape()].push_back(index);
}

void CopySearch::sampleNewTensors() {
    for (; sampled_ < members_.size(); ++sampled_) {
        job_.throwIfCancelled();
        const auto [index, place] = members_[sampled_];
        const Source& copy = copyOf(index);
        Twins& twins = bySample_[{copy.shape(), copy.dtype(), digestOfSample(copy, copy.dtype())}];
        twins.all.push_back(index);
        twins.byPlace[place].push_back(index);
        dtypes_.insert(copy.dtype());
        if (copy.count() == 0) continue;
        const int64_t length = std::min(copy.count(), kLeadElements);
        leadForms_.emplace(copy.dtype(), length);
        shapesByLead_[leadOf(copy, {0, length}, copy.dtype())].insert(copy.shape());
    }
}

std::vector<const CopySearch::Twins*> CopySearch::twinsRoundedFrom(const SourcePtr& master) const {
    std::vector<const Twins*> found;
    for (const DType dtype : dtypes_) {
        const auto twins = bySample_.find({master->shape(), dtype, digestOfSample(*master, dtype)});
        if (twins != bySample_.end()) found.push_back(&twins->second);
    }
    return found;
}

Candidates CopySearch::candidatesAmong(const std::vector<const Indices*>& lists) {
    if (lists.empty()) return nullptr;
    Candidates& answer = answers_[lists];
    if (answer) return answer;
    Indices indices;
    for (const Indices* list : lists) indices.insert(indices.end(), list->begin(), list->end());
    std::ranges::sort(indices);
    const auto hasMaster = [&](size_t index) { return table_.at(index).group >= 0; };
    if (!std::ranges::all_of(indices, hasMaster)) std::erase_if(indices, hasMaster);
    answer = std::make_shared<const Indices>(std::move(indices));
    return answer;
}

Candidates CopySearch::withShape(const Shape& shape) {
    const auto found = byShape_.find(shape);
    return found != byShape_.end() ? candidatesAmong({&found->second}) : nullptr;
}

Candidates CopySearch::roundedFrom(const SourcePtr& master) {
    sampleNewTensors();
    std::vector<const Indices*> lists;
    for (const Twins* twins : twinsRoundedFrom(master)) lists.push_back(&twins->all);
    return candidatesAmong(lists);
}

std::vector<Candidates> CopySearch::roundedFrom(const SourcePtr& flat, int64_t offset) {
    sampleNewTensors();
    const int64_t room = flat->count() - offset;
    std::set<Shape> shapes;
    for (const auto& [dtype, length] : leadForms_) {
        if (length > room) continue;
        const auto found = shapesByLead_.find(leadOf(*flat, {offset, length}, dtype));
        if (found != shapesByLead_.end()) shapes.insert(found->second.begin(), found->second.end());
    }
    std::vector<Candidates> viewsHere;
    std::vector<Candidates> others;
    for (const Shape& shape : shapes) {
        if (elementCount(shape) > room) continue;
        std::vector<const Indices*> here;
        std::vector<const Indices*> anywhere;
        for (const Twins* twins : twinsRoundedFrom(excerpt(flat, offset, shape))) {
            const auto views = twins->byPlace.find({flat->count(), offset});
            if (views != twins->byPlace.end()) here.push_back(&views->second);
            anywhere.push_back(&twins->all);
        }
        if (!here.empty()) viewsHere.push_back(candidatesAmong(here));
        if (!anywhere.empty()) others.push_back(candidatesAmong(anywhere));
    }
    std::vector<Candidates> found = viewsHere.empty() ? std::move(others) : std::move(viewsHere);
    const auto haveMasters = [&](const Candidates& list) { return table_.at(list->front()).group >= 0; };
    if (!std::ranges::all_of(found, haveMasters)) std::erase_if(found, haveMasters);
    return found;
}

std::optional<CopySearch::Likeness> CopySearch::likeliestFor(const Source& master,
                                                             std::optional<int64_t> offset) const {
    std::optional<Likeness> likeliest;
    double best = -1;
    for (const auto& [index, place] : members_) {
        job_.throwIfCancelled();
        const Source& copy = copyOf(index);
        const bool fits = offset ? copy.count() <= master.count() - *offset : copy.shape() == master.shape();
        if (!fits || copy.count() == 0 || table_.at(index).group >= 0) continue;
        const bool isViewHere = offset && place == FlatPlace(master.count(), *offset);
        const double closeness = closenessOf(copy, master, offset.value_or(0)) + (isViewHere ? 1 : 0);
        if (closeness <= best) continue;
        best = closeness;
        likeliest = {index, closeness > 0.5};
    }
    return likeliest;
}

}  // namespace lens::deepspeed
